passl_module(backends
  FOLDERS cpu reference
  SOURCES host_backend.cpp
  USES core
  HIDES passl::onednn OpenMP::OpenMP_CXX)
# These let selects and square roots vectorise. Unlike -ffast-math, they keep NaN and the order of
# sums. ISO mode would otherwise forbid fused multiply-adds in newer compilers.
target_compile_options(passl_backends PRIVATE -fno-math-errno -fno-trapping-math -ffp-contract=fast)
# Wide vectors are passed by value only between functions that are inlined into one another.
target_compile_options(passl_backends PRIVATE -Wno-psabi)
# These gain nothing from a batch: their time goes to their own loops.
set_source_files_properties(cpu/elementwise.cpp cpu/norm.cpp cpu/norm_gradient.cpp
  cpu/convolution/winograd.cpp cpu/product/weight_product.cpp cpu/product/gradient_product.cpp
  cpu/convolution/sparse_convolution.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

passl_module(mpi
  FOLDERS mpi
  USES core
  HIDES MPI::MPI_CXX Threads::Threads)

if(PASSL_HAS_CUDA)
  add_subdirectory(cuda)
else()
  passl_module(gpu SOURCES no_gpu.cpp no_nccl.cpp USES core)
endif()
