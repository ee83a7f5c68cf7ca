# Everything that building, testing and exporting need. `make` installs it into .env/.
channels:
  - conda-forge
dependencies:
  # Toolchain. The old sysroot lets binaries run on older systems.
  - gxx_linux-64=14
  - sysroot_linux-64=2.28
  - cmake=4
  - ninja=1
  - pkg-config=0.29
  - patchelf=0.19
  - python=3.12
  # Libraries
  - onednn 3.13.* omp*
  - libonnx=1.22
  - libprotobuf=7.35
  - eigen=5.0
  - spdlog=1.17
  - cli11=2.7
  - libhwy=1.4
  - nlohmann_json=3.12
  - pcre2=10.47
  - libutf8proc=2.11
  - libzip=1.12
  - xxhash=0.8
  - libcurl=8
  - nanobind=2.12
  - openmpi=5.0
  # Building needs nothing below this line.
  # Tests and linters
  - gtest=1.18
  - clang-format=22
  - clang-tools=22
  - clang-22=22  # the headers that clang-tidy needs
  # Exporters and oracles
  - pip
  - pytorch-cpu=2.13
  - pip:
      - onnx==1.24.*
      - onnxruntime==1.32.*
      - onnxscript==0.7.*
      - optimum-onnx==0.1.0
      - transformers==4.57.*
      - sentence-transformers==5.7.*
      - tokenizers==0.22.*
      - ray[data]==2.61.*
      - pyarrow
      - matplotlib==3.11.*
      - hatchling==1.33.*
      - pyelftools==0.*
      - pytest==9.*
      - ruff==0.17.*
      - mypy==2.*
      - types-PyYAML
