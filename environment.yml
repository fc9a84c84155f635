# All that the build and its tests need, without root. For GPUs, add cuda-toolkit, cudnn and nccl.
name: passl
channels: [conda-forge]
dependencies:
  - ccache
  - cmake
  - cxx-compiler
  - eigen
  - fmt <13
  - gmock
  - gtest
  - libboost-devel
  - libcurl
  - openssl
  - libjpeg-turbo
  - libopencv
  - libpng
  - libtiff
  - libzip
  - libarchive
  - giflib
  - charls
  - gdcm
  - openjpeg
  - libutf8proc
  - libwebp
  - xxhash
  - ninja
  - nlohmann_json
  - onednn >=3 omp*
  - openmpi
  - yaml-cpp
  - zlib
