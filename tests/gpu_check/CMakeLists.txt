file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(passl_gpu_parts OBJECT ${sources})
target_link_libraries(passl_gpu_parts PUBLIC passl_checks passl_jobs passl_imgcodecs passl::cuda_headers)
target_compile_options(passl_gpu_parts PRIVATE -O1)

# It takes the modules from the commands' library, so that the bundle holds them once. That library
# hides its CUDA runtime and its image codecs, so the check links its own.
add_executable(passl_gpu_check $<TARGET_OBJECTS:passl_gpu_parts> $<TARGET_OBJECTS:passl_checks>)
target_link_libraries(passl_gpu_check PRIVATE passl_shared passl_imgcodecs CUDA::cudart_static)
add_dependencies(passl_gpu_check apps)

# They report themselves as skipped where there is no GPU.
foreach(part operations steps replay nccl)
  add_test(NAME RealGpu.${part} COMMAND passl_gpu_check ${part} ${CMAKE_CURRENT_BINARY_DIR}/${part})
  set_tests_properties(RealGpu.${part} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
endforeach()

# The check and the programs that it starts, on the doubles.
set(folder ${PROJECT_BINARY_DIR}/doubles)
add_library(passl_doubles_program OBJECT ../cuda/doubles/program.cpp)
target_link_libraries(passl_doubles_program PRIVATE passl::cuda_headers passl_core)
foreach(name gpu_check train probe embed export)
  add_executable(${name}_on_doubles)
  if(name STREQUAL gpu_check)
    target_link_libraries(${name}_on_doubles PRIVATE passl_gpu_parts)
  else()
    target_sources(${name}_on_doubles PRIVATE $<TARGET_OBJECTS:app_${name}>)
    target_link_libraries(${name}_on_doubles PRIVATE passl_command)
  endif()
  target_link_libraries(${name}_on_doubles PRIVATE passl_doubles_program)
  passl_on_doubles(${name}_on_doubles)
  set_target_properties(${name}_on_doubles PROPERTIES
    OUTPUT_NAME passl_${name} RUNTIME_OUTPUT_DIRECTORY ${folder})
endforeach()

# On a T4, since the job then has a loss scale to save and resume too.
add_test(NAME GpuCheck.JobOnTheDoubles
  COMMAND sh -c "rm -rf work && ${folder}/passl_gpu_check job work tiny")
set_tests_properties(GpuCheck.JobOnTheDoubles PROPERTIES
  TIMEOUT 900 COST 80 ENVIRONMENT "ASAN_OPTIONS=detect_leaks=0;PASSL_DOUBLES_T4=1")

# This is the only test that captures the layers of transformers in a CUDA graph.
add_test(NAME GpuCheck.LayersOnTheDoubles COMMAND ${folder}/passl_gpu_check layers layers tiny)
set_tests_properties(GpuCheck.LayersOnTheDoubles PROPERTIES
  TIMEOUT 300 ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)

add_test(NAME GpuCheck.BundleInABareRoot
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/in-bare-root ${PROJECT_BINARY_DIR})
set_tests_properties(GpuCheck.BundleInABareRoot PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)
