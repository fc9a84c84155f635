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
# Most of a file's time goes to the standard library's templates, so files are compiled in batches.
# Names that are local to a file must therefore differ within a target.
option(CMAKE_UNITY_BUILD "Compile several source files as one" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)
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

# A module is a library that links only the modules that it may use (docs/architecture.md). It is
# made of every source file in or under its FOLDERS, which by default is the current one.
function(passl_module name)
  cmake_parse_arguments(PARSE_ARGV 1 MODULE "" "" "FOLDERS;SOURCES;USES;HIDES")
  if(NOT MODULE_FOLDERS AND NOT MODULE_SOURCES)
    set(MODULE_FOLDERS .)
  endif()
  foreach(folder ${MODULE_FOLDERS})
    file(GLOB_RECURSE found CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(APPEND MODULE_SOURCES ${found})
  endforeach()
  add_library(passl_${name} STATIC ${MODULE_SOURCES})
  list(TRANSFORM MODULE_USES PREPEND passl_)
  target_include_directories(passl_${name}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/passl>)
  target_link_libraries(passl_${name} PUBLIC ${MODULE_USES} PRIVATE ${MODULE_HIDES})
endfunction()

# For sources of the modules that a test compiles again, and links in the place of the modules' own. Each
# must be an object of its own there. Makes the paths in `list` absolute.
function(passl_replaceable list)
  foreach(source ${${list}})
    string(REGEX MATCH "^[a-z]+" module ${source})
    set_source_files_properties(${PROJECT_SOURCE_DIR}/${source} TARGET_DIRECTORY passl_${module}
      PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endforeach()
  list(TRANSFORM ${list} PREPEND ${PROJECT_SOURCE_DIR}/)
  set(${list} ${${list}} PARENT_SCOPE)
endfunction()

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
