# Installs everything into .env/, so that only Python 3 and make are needed.
ENV := $(CURDIR)/.env
BUILD ?= build
export PATH := $(ENV)/bin:$(PATH)
CONFIGURE := cmake -S . -G Ninja -DCMAKE_PREFIX_PATH=$(ENV) -DCMAKE_COMPILE_WARNING_AS_ERROR=ON \
	-DCMAKE_C_COMPILER=$(ENV)/bin/x86_64-conda-linux-gnu-gcc \
	-DCMAKE_CXX_COMPILER=$(ENV)/bin/x86_64-conda-linux-gnu-g++
JOBS ?= $(shell nproc)

.PHONY: build configure

build: configure
	cmake --build $(BUILD) -j $(JOBS) $(if $(TARGET),--target $(TARGET))

configure: $(BUILD)/build.ninja

$(BUILD)/build.ninja: | .env/installed
	$(CONFIGURE) -B $(BUILD)

.env/installed: environment.yml
	python3 -m pip install --quiet --upgrade --target .bootstrap py-rattler pyyaml
	PYTHONPATH=.bootstrap python3 tools/install_env.py environment.yml .env
	touch $@
