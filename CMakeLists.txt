cmake_minimum_required(VERSION 3.22)
project(passl VERSION 0.1.0 LANGUAGES CXX)

option(PASSL_TESTS "Build the tests" ON)
option(PASSL_FUZZ "With Clang and without the tests: build the fuzzer" OFF)
set(PASSL_PYTHON "${Python_EXECUTABLE}" CACHE STRING "A Python with nanobind, to build the module for")
option(PASSL_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON) # the Python module links the same libraries
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
option(CMAKE_UNITY_BUILD "Compile the source files of a folder as one batch" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20) # for targets that are not batched by folder
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

set(warnings -Wall -Wextra -Wpedantic)
if(PASSL_WARNINGS_AS_ERRORS)
  list(APPEND warnings -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")
# In a batch, GCC takes each source file for a header, where a local type would be a mistake.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)

include(cmake/dependencies.cmake)
include(cmake/placeholders.cmake)
include(cmake/image_codecs.cmake)
include(cmake/cuda.cmake)
include(cmake/modules.cmake)

foreach(module core backends data losses models weights train eval recipe jobs apps)
  add_subdirectory(${module})
endforeach()

if(PASSL_PYTHON)
  add_subdirectory(python)
endif()

if(PASSL_TESTS)
  enable_testing()
  add_subdirectory(tests)
elseif(PASSL_FUZZ)
  add_subdirectory(tests/fuzz)
endif()

include(cmake/install.cmake)
