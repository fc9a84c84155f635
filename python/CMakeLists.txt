set(Python_EXECUTABLE ${PASSL_PYTHON})
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED)

set_directory_properties(PROPERTIES COMPILE_OPTIONS "") # nanobind's own sources are built here
set(CMAKE_UNITY_BUILD OFF)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS encoder.cpp jobs.cpp module.cpp server.cpp)
target_compile_options(_native PRIVATE ${warnings})
target_link_libraries(_native PRIVATE passl_jobs)
target_link_options(_native PRIVATE LINKER:--exclude-libs,ALL) # PyTorch has a CUDA runtime too
install(TARGETS _native LIBRARY DESTINATION passl COMPONENT python EXCLUDE_FROM_ALL)

# With this folder on PYTHONPATH, the package works from the build.
set(package ${CMAKE_CURRENT_BINARY_DIR}/passl)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/passl passl/*.py)
foreach(module ${modules})
  configure_file(passl/${module} ${package}/${module} COPYONLY)
endforeach()
