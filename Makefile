# Installs everything into .env/, so that only Python 3 and make are needed.
ENV := $(CURDIR)/.env
BUILD ?= build
export PATH := $(ENV)/bin:$(PATH)
CONFIGURE := cmake -S . -G Ninja -DCMAKE_PREFIX_PATH=$(ENV) -DCMAKE_COMPILE_WARNING_AS_ERROR=ON \
	-DCMAKE_C_COMPILER=$(ENV)/bin/x86_64-conda-linux-gnu-gcc \
	-DCMAKE_CXX_COMPILER=$(ENV)/bin/x86_64-conda-linux-gnu-g++
JOBS ?= $(shell nproc)

# Outside data, for the tests and benchmarks that can use it.
TEXT_DIR ?=
NODE_TESTS ?=
PYTEST := python -m pytest -q --build-dir=$(BUILD) $(if $(TEXT_DIR),--text-dir=$(TEXT_DIR))
SOURCES = $(shell git ls-files '*.c' '*.cpp' '*.h' '*.cu' '*.cuh')

.PHONY: package test-source-install
.PHONY: archive bench build configure demo test test-full test-native test-sanitized lint format

build: configure
	cmake --build $(BUILD) -j $(JOBS) $(if $(TARGET),--target $(TARGET))

demo: TARGET = run-model
demo: build
	python models/export.py bert-base-uncased gpt2
	$(BUILD)/bin/run-model fill-mask models/exported/bert-base-uncased \
		"The capital of France is [MASK]."
	$(BUILD)/bin/run-model generate models/exported/gpt2 "The old lighthouse keeper" --max-tokens 40

# PEERS names further peers, or is `all`. See apps/benchmarks/README.md.
bench: TARGET = ingot_python
bench: build $(if $(PEERS),.env/peers/installed)
	python apps/benchmarks/compare.py --build-dir $(BUILD) $(if $(TEXT_DIR),--text-dir $(TEXT_DIR)) \
		$(if $(PEERS),--peers $(PEERS) --peer-python .env/peers/bin/python) $(BENCH_OPTIONS)

# optimum-intel would replace transformers, and OpenVINO works without its telemetry.
.env/peers/installed: apps/benchmarks/peer_requirements.txt | .env/installed
	$(ENV)/bin/python -m venv --system-site-packages .env/peers
	.env/peers/bin/pip install --quiet --requirement $<
	.env/peers/bin/pip install --quiet --no-deps optimum-intel==1.27.0
	.env/peers/bin/pip uninstall --quiet --yes openvino-telemetry
	touch $@

test: test-native
	$(PYTEST) -m "not slow"

test-full: test-native test-sanitized
	$(PYTEST)
	PYTHONPATH=models python -m tests.e2e.export_table --build-dir $(BUILD)

test-native: build
	ctest --test-dir $(BUILD) --output-on-failure
	$(if $(NODE_TESTS),@$(BUILD)/bin/run-model check $(NODE_TESTS)/*/)

test-sanitized: | .env/installed
	$(CONFIGURE) -B $(BUILD)-sanitized -DINGOT_SANITIZE=address,undefined
	$(MAKE) test-native BUILD=$(BUILD)-sanitized
	$(BUILD)-sanitized/bin/run-model check models/tiny/*/
	python -m pytest -q --build-dir=$(BUILD)-sanitized tests/cuda

# Each of our parsers, under libFuzzer and the sanitizers. See SECURITY.md.
.PHONY: fuzz
FUZZERS ?= onnx tokenizer array cache
FUZZ_SECONDS ?= 1200
fuzz: | .env/installed
	cmake -S . -B $(BUILD)-fuzz -G Ninja -DCMAKE_PREFIX_PATH=$(ENV) \
		-DCMAKE_C_COMPILER=$(ENV)/bin/clang-22 -DCMAKE_CXX_COMPILER=$(ENV)/bin/clang++-22 \
		-DINGOT_SANITIZE=address,undefined,fuzzer-no-link -DCMAKE_CXX_FLAGS=-D_GLIBCXX_ASSERTIONS
	cmake --build $(BUILD)-fuzz -j $(JOBS) --target $(FUZZERS:=_fuzzer)
	python -m tests.fuzz.run $(BUILD)-fuzz $(FUZZERS) --seconds $(FUZZ_SECONDS)

# After a build, since clang-tidy needs the compile commands and any generated headers.
lint: build
	@clang-format --dry-run --Werror $(SOURCES)
	ruff format --check .
	ruff check .
	mypy $(shell git ls-files '*.py' '*.pyi' ':!tests')
	run-clang-tidy -quiet -hide-progress -j $(JOBS) -p $(BUILD) '\.c(pp|xx|u)?$$'

format: | .env/installed
	@clang-format -i $(SOURCES)
	ruff format .

configure: $(BUILD)/build.ninja

# The archive and the wheels, in dist/. See docs/install.md.
DIST ?= dist
package: configure .env/python3.11/installed
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) python tools/package/make_packages.py $(BUILD) $(DIST)

# Its headers serve the wheel for 3.11, which is too old for the stable ABI that the other uses.
.env/python3.11/installed: | .env/installed
	PYTHONPATH=.bootstrap python3 tools/install_env.py environment.yml $(@D) --only python=3.11
	touch $@

# `pip install git+URL` of the latest commit. It compiles everything anew, so no other target runs it.
test-source-install: | .env/installed
	$(PYTEST) tests/package --source-install -k source

# dist/ingot-cuda.tar.xz, for a machine with a GPU. Needs nvcc. See docs/cuda.md.
archive: configure
	cmake --build $(BUILD) -j $(JOBS) --target archive

$(BUILD)/build.ninja: | .env/installed
	$(CONFIGURE) -B $(BUILD)

.env/installed: environment.yml
	python3 -m pip install --quiet --upgrade --target .bootstrap py-rattler pyyaml
	PYTHONPATH=.bootstrap python3 tools/install_env.py environment.yml .env
	touch $@
