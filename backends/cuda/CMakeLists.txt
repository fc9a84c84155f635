file(GLOB_RECURSE kernels CONFIGURE_DEPENDS kernels/*.cu)
# nvcc reads the headers again for each file and architecture, and CMake does not batch CUDA sources.
set(kernel_sources ${kernels})
if(CMAKE_UNITY_BUILD)
  list(TRANSFORM kernels REPLACE "(.+)" "#include \"\\1\"\n" OUTPUT_VARIABLE includes)
  string(JOIN "" includes ${includes})
  set(kernel_sources ${CMAKE_CURRENT_BINARY_DIR}/kernels.cu)
  file(CONFIGURE OUTPUT ${kernel_sources} CONTENT "${includes}")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/nccl\\.cpp$")
passl_module(gpu
  FOLDERS cudnn
  SOURCES ${sources} ${kernel_sources}
  USES core
  HIDES passl::cuda_headers CUDA::cudart_static ${CMAKE_DL_LIBS})
target_compile_definitions(passl_gpu PRIVATE
  PASSL_CUDNN_LIBRARY="${cudnn_LIBRARY}" PASSL_CUBLAS_LIBRARY="${CUDA_cublas_LIBRARY}"
  PASSL_OLDEST_ARCHITECTURE=${PASSL_OLDEST_ARCHITECTURE})

if(PASSL_HAS_NCCL)
  target_sources(passl_gpu PRIVATE nccl.cpp)
  set_source_files_properties(nccl.cpp PROPERTIES
    COMPILE_DEFINITIONS PASSL_NCCL_LIBRARY="${nccl_LIBRARY}")
  set_source_files_properties(search.cpp PROPERTIES COMPILE_DEFINITIONS PASSL_HAS_NCCL)
else()
  target_sources(passl_gpu PRIVATE ../no_nccl.cpp)
endif()

# Relaxed constexpr lets kernels use std::array.
set(flags --expt-relaxed-constexpr -Xcompiler=-Wall,-Wextra -Xptxas=-warn-spills)
if(PASSL_WARNINGS_AS_ERRORS)
  list(APPEND flags -Werror=all-warnings -Xptxas=-Werror)
endif()
target_compile_options(passl_gpu PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")

set_source_files_properties(${kernel_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The tests compile the same files for the CPU.
set_target_properties(passl_gpu PROPERTIES PASSL_KERNELS "${kernels}")
