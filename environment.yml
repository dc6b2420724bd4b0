# Everything that builds, runs and tests tandem, with one ABI.
name: tandem
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - ccache=4.14
  - cmake=4.4.4
  - gxx=16.2.0
  - ninja=1.13.2
  # C++ libraries
  - cli11=2.7.2
  - cpp-httplib=0.43.2
  - libabseil=20260526.0
  - libboost-headers=1.91.0
  - libcurl=8.23.0
  - libgrpc=1.83.1
  - libprotobuf=7.35.1
  - libsqlite=3.54.1
  - nlohmann_json=3.12.0
  - prometheus-cpp=1.3.0
  - re2=2025.11.05
  - yaml-cpp=0.8.0
  - zlib=1.3.2
  - openssl=3.6.5
  # The default environment under test
  - libtorch=2.13.0
  - numpy=2.5.4
  - python=3.12.15
  - pytorch-cpu=2.13.0
  - timm=1.0.27
  - torchvision=0.28.0
  - transformers=5.17.0
  # Counts instructions where the processor cannot
  - valgrind=3.27.1
  # Tests
  - gmock=1.17.0
  - grpcurl=1.9.3
  - gtest=1.17.0
  - markdown-it-py=4.2.0
  - psutil=7.2.2
  - pytest=9.1.1
  - pytest-xdist=3.8.0
