find_package(GTest REQUIRED)
include(GoogleTest)

# What both the tests and the GPU check hold a back end to. It needs no GoogleTest.
file(GLOB sources CONFIGURE_DEPENDS checks/*.cpp)
add_library(passl_checks STATIC ${sources})
target_link_libraries(passl_checks PUBLIC passl_backends passl_train passl_recipe)
target_compile_options(passl_checks PRIVATE -O1) # they build in half the time

add_library(passl_strict_filter OBJECT strict_filter.cpp)
target_link_libraries(passl_strict_filter PRIVATE GTest::gtest)
target_compile_options(passl_strict_filter PRIVATE -O1)

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
list(FILTER sources EXCLUDE REGEX "/allocations\\.cpp$") # which replaces malloc
add_library(passl_test_support STATIC ${sources})
target_link_libraries(passl_test_support
  PUBLIC passl_checks passl_jobs GTest::gmock_main nlohmann_json::nlohmann_json)
target_compile_definitions(passl_test_support PUBLIC
  PASSL_SOURCE_DIR="${PROJECT_SOURCE_DIR}" PASSL_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_compile_options(passl_test_support PRIVATE -O1)

# The manual's example of a method.
set(page ${PROJECT_SOURCE_DIR}/docs/adding-a-method.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${text}")
file(CONFIGURE OUTPUT manual/example_method.h CONTENT "${CMAKE_MATCH_1}" @ONLY)
set_source_files_properties(models/example_test.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS */*_test.cpp)
list(FILTER sources EXCLUDE REGEX "/(cuda|fuzz|threads)/[^/]*$")
add_executable(passl_tests ${sources} support/allocations.cpp)
target_link_libraries(passl_tests PRIVATE passl_test_support passl_strict_filter passl_imgcodecs
  ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_compile_options(passl_tests PRIVATE -O0) # their time goes to the libraries
set_source_files_properties(apps/ranks_test.cpp PROPERTIES
  COMPILE_DEFINITIONS PASSL_MPIRUN="${MPIEXEC_EXECUTABLE}")
add_dependencies(passl_tests apps)
# These are the CPU's tests, also on a machine with a GPU.
gtest_discover_tests(passl_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
  PROPERTIES TIMEOUT 240 ENVIRONMENT CUDA_VISIBLE_DEVICES=-1)

add_test(NAME AFilterThatMatchesNothingFails
  COMMAND sh -c "! $0 '--gtest_filter=Project.TheManuals*:Renamed.*'" $<TARGET_FILE:passl_tests>)

add_executable(passl_rank_tests ranks/main.cpp)
target_link_libraries(passl_rank_tests PRIVATE passl_test_support passl_strict_filter)
target_compile_options(passl_rank_tests PRIVATE -O0)
set(filter_2 *)
set(filter_3 -*Servers*:TensorRank.*)
set(filter_4 *Pipeline*:*Servers*:*TensorRank*)
set(filter_8 *TensorRank*)
foreach(ranks 2 3 4 8)
  add_test(NAME Ranks.${ranks}
    COMMAND ${MPIEXEC_EXECUTABLE} -n ${ranks} --allow-run-as-root --oversubscribe --bind-to none
            --mca plm_rsh_agent false $<TARGET_FILE:passl_rank_tests> --gtest_brief=1
            --gtest_filter=${filter_${ranks}})
  set_tests_properties(Ranks.${ranks} PROPERTIES TIMEOUT 600 PROCESSORS 2 COST 100)
endforeach()

# Other people's programs, on what ours write. tools/test makes the Python for them.
add_executable(passl_hub_fetch hub/fetch.cpp)
target_link_libraries(passl_hub_fetch PRIVATE passl_weights)
target_compile_options(passl_hub_fetch PRIVATE -O1)
add_executable(passl_record_steps outside/record_steps.cpp)
target_link_libraries(passl_record_steps PRIVATE passl_checks)
target_compile_options(passl_record_steps PRIVATE -O1)
foreach(name classifiers dicom exports formats hub pages probes public_models transformers tutorial)
  add_test(NAME Outside.${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/outside/run ${CMAKE_CURRENT_SOURCE_DIR}/outside/test_${name}.py)
  set_tests_properties(Outside.${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 COST 50
    ENVIRONMENT "PASSL_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};CUDA_VISIBLE_DEVICES=-1")
endforeach()

add_subdirectory(fuzz)
add_test(NAME Install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/run ${CMAKE_COMMAND}
  ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER})

if(PASSL_PYTHON)
  add_test(NAME Python
    COMMAND ${PASSL_PYTHON} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_tests_properties(Python PROPERTIES TIMEOUT 240 ENVIRONMENT
    "PYTHONPATH=${PROJECT_BINARY_DIR}/python;XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache;PASSL_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};CUDA_VISIBLE_DEVICES=-1")
else()
  add_test(NAME Python.NotBuilt COMMAND sh -c "exit 77")
  set_tests_properties(Python.NotBuilt PROPERTIES SKIP_RETURN_CODE 77)
endif()

add_executable(passl_bench_probe bench/probe.cpp)
target_link_libraries(passl_bench_probe PRIVATE passl_command)
add_executable(passl_bench_peak bench/peak.cpp)
target_link_libraries(passl_bench_peak PRIVATE passl_backends)
target_compile_options(passl_bench_peak PRIVATE -ffp-contract=fast -fopenmp-simd -Wno-psabi)

if(PASSL_HAS_CUDA)
  add_subdirectory(cuda)
  add_subdirectory(gpu_check)
else()
  add_test(NAME Cuda.NotBuilt COMMAND sh -c "exit 77")
  set_tests_properties(Cuda.NotBuilt PROPERTIES SKIP_RETURN_CODE 77)
endif()

# The same kernels as another machine would run them.
function(add_conformance_test name)
  add_test(NAME Conformance.${name} COMMAND passl_tests --gtest_filter=*Conformance*)
  set_tests_properties(Conformance.${name} PROPERTIES ENVIRONMENT "${ARGN}" TIMEOUT 240)
endfunction()
add_conformance_test(BaselineInstructionsOnOneThread ONEDNN_MAX_CPU_ISA=SSE41 OMP_NUM_THREADS=1)
add_conformance_test(AtMostAvx2OnFiveThreads ONEDNN_MAX_CPU_ISA=AVX2 OMP_NUM_THREADS=5)
add_conformance_test(OnThreeThreads OMP_NUM_THREADS=3)

# Tests run side by side with a thread each, since oneDNN's threads spin while one has no core.
add_test(NAME RunsOnTwoThreads COMMAND passl_tests
  --gtest_filter=Train.ItsSavedFilesAlone*:Train.LowersTheLoss*:Faults.KillsAt*)
set_tests_properties(RunsOnTwoThreads PROPERTIES PROCESSORS 2 TIMEOUT 240
  ENVIRONMENT "OMP_NUM_THREADS=2;OMP_WAIT_POLICY=active;CUDA_VISIBLE_DEVICES=-1")

# The threaded parts again under ThreadSanitizer. Only they are built with it, which is enough: it
# knows the locks, and watches every memcpy.
set(threaded
  core/distributed/message_queue.cpp core/support/interruption.cpp data/loading/loader.cpp
  train/parallel/server/client.cpp train/parallel/server/server.cpp train/parallel/server/shard.cpp)
passl_replaceable(threaded)
add_executable(passl_thread_tests threads/loader_test.cpp threads/server_test.cpp ${threaded})
target_link_libraries(passl_thread_tests PRIVATE passl_train passl_backends GTest::gmock_main)
target_compile_options(passl_thread_tests PRIVATE -O1 -g1 -fsanitize=thread)
target_link_options(passl_thread_tests PRIVATE -fsanitize=thread)
# It cannot cope with the address randomisation of newer kernels.
add_test(NAME ThreadSanitizer COMMAND sh -c "setarch -R true && exec setarch -R $0; exec $0"
  $<TARGET_FILE:passl_thread_tests>)
