# The CUDA back end without a GPU: its own host code, its kernels compiled for the CPU, and doubles
# of NVIDIA's libraries. The linker takes these objects in the place of the real ones.
find_package(Boost CONFIG REQUIRED COMPONENTS context)

get_target_property(kernels passl_gpu PASSL_KERNELS)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
add_library(passl_shim OBJECT ${kernels} doubles/memory.cpp)
target_include_directories(passl_shim BEFORE PRIVATE shim)
target_link_libraries(passl_shim PRIVATE passl_core passl::cuda_headers)
# Packs alias their elements. A misaligned access would fault on a GPU.
target_compile_options(passl_shim PRIVATE
  -O1 -g1 -fno-strict-aliasing -fsanitize=address,alignment -fno-sanitize-recover=all)

# The driver's other functions fail with CUDA_ERROR_STUB_LIBRARY, as those of the toolkit's stub do.
set(failing ${CMAKE_CURRENT_BINARY_DIR}/failing_driver.cpp)
passl_write_placeholders(${failing} ${CUDA_cuda_driver_LIBRARY} ^cu 34 --dynamic --defined-only)
add_library(passl_mock_driver SHARED doubles/driver.cpp ${failing})
set_target_properties(passl_mock_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 UNITY_BUILD OFF)

add_library(passl_doubles OBJECT
  doubles/cublas.cpp doubles/cudnn.cpp doubles/descriptions.cpp doubles/devices.cpp
  doubles/planned_convolution.cpp doubles/planned_graph.cpp doubles/planned_tensor.cpp
  doubles/streams.cpp shim/threads.cpp)
target_include_directories(passl_doubles BEFORE PRIVATE shim)
target_link_libraries(passl_doubles
  PUBLIC passl_core passl::cuda_headers Boost::context PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(passl_doubles PRIVATE -O2)

function(passl_on_doubles target)
  target_link_libraries(${target} PRIVATE passl_shim passl_doubles passl_gpu
    -Wl,--push-state,--no-as-needed passl_mock_driver -Wl,--pop-state)
  # An RPATH comes before LD_LIBRARY_PATH, where a real driver may be.
  target_link_options(${target} PRIVATE -fsanitize=address,alignment LINKER:--disable-new-dtags)
  set_target_properties(${target} PROPERTIES ENABLE_EXPORTS ON) # so that dlsym finds the doubles
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
if(PASSL_HAS_NCCL)
  target_sources(passl_doubles PRIVATE doubles/nccl.cpp)
else()
  list(FILTER sources EXCLUDE REGEX ranks_test)
endif()
add_executable(passl_cuda_tests ${sources})
target_link_libraries(passl_cuda_tests PRIVATE passl_test_support passl_strict_filter)
target_compile_options(passl_cuda_tests PRIVATE -O0)
passl_on_doubles(passl_cuda_tests)
# cuDNN keeps memory until the process ends.
gtest_discover_tests(passl_cuda_tests DISCOVERY_MODE PRE_TEST
  PROPERTIES TIMEOUT 600 ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)

add_test(NAME CudnnPlanning.WithTheNewestOfPip COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-newest-cudnn
  ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} CudnnPlanning.Puts*H100*:CudnnPlanning.PutsAll*:CudnnPlanning.Re*:CudaEngines.*)
set_tests_properties(CudnnPlanning.WithTheNewestOfPip PROPERTIES
  TIMEOUT 900 SKIP_RETURN_CODE 77 ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
