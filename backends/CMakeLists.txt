passl_room(backends
  SOURCES host_backend.cpp
          cpu/backend.cpp cpu/convolution.cpp cpu/elementwise.cpp cpu/norm.cpp cpu/onednn.cpp
          cpu/packed_convolution.cpp
          cpu/parallel.cpp cpu/pooling.cpp cpu/reduce.cpp cpu/retouch.cpp cpu/rows.cpp
          cpu/updates.cpp cpu/winograd.cpp
          reference/backend.cpp reference/images.cpp reference/matrices.cpp reference/norm.cpp
          reference/retouch.cpp reference/rows.cpp reference/updates.cpp
  USES core
  HIDES passl::onednn OpenMP::OpenMP_CXX)
# These let selects and square roots vectorise. Unlike -ffast-math, they keep NaN and the order of
# sums. ISO mode would otherwise forbid fused multiply-adds in newer compilers.
target_compile_options(passl_backends PRIVATE -fno-math-errno -fno-trapping-math -ffp-contract=fast)
# Wide vectors are passed by value only between functions that are inlined into one another.
target_compile_options(passl_backends PRIVATE -Wno-psabi)
# These gain nothing from a batch: their time goes to their own loops.
set_source_files_properties(cpu/elementwise.cpp cpu/norm.cpp cpu/packed_convolution.cpp cpu/winograd.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

passl_room(mpi
  SOURCES mpi/calls.cpp mpi/communicator.cpp mpi/launcher.cpp mpi/post.cpp mpi/roll_call.cpp
          mpi/team.cpp mpi/watchdog.cpp
  USES core
  HIDES MPI::MPI_CXX Threads::Threads)

if(PASSL_HAS_CUDA)
  add_subdirectory(cuda)
else()
  passl_room(gpu SOURCES no_gpu.cpp no_nccl.cpp USES core)
endif()
