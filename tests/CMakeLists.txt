find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_executable(passl_tests ${sources})
target_link_libraries(passl_tests
  PRIVATE passl_jobs GTest::gmock_main nlohmann_json::nlohmann_json passl::opencv ZLIB::ZLIB)
target_compile_definitions(passl_tests PRIVATE
  PASSL_SOURCE_DIR="${PROJECT_SOURCE_DIR}" PASSL_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_compile_options(passl_tests PRIVATE -O1) # they build in half the time
add_dependencies(passl_tests apps)
gtest_discover_tests(passl_tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 240)

# The same kernels as another machine would run them.
function(add_conformance_test name)
  add_test(NAME Conformance.${name} COMMAND passl_tests --gtest_filter=*Conformance*)
  set_tests_properties(Conformance.${name} PROPERTIES ENVIRONMENT "${ARGN}" TIMEOUT 240)
endfunction()
add_conformance_test(BaselineInstructionsOnOneThread ONEDNN_MAX_CPU_ISA=SSE41 OMP_NUM_THREADS=1)
add_conformance_test(AtMostAvx2OnFiveThreads ONEDNN_MAX_CPU_ISA=AVX2 OMP_NUM_THREADS=5)
