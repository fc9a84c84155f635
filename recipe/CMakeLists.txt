set(configs ${PROJECT_SOURCE_DIR}/configs)
file(GLOB_RECURSE recipes CONFIGURE_DEPENDS RELATIVE ${configs} ${configs}/*.yaml)
foreach(recipe ${recipes})
  file(READ ${configs}/${recipe} text)
  string(APPEND BUNDLED_FILES "      {\"${recipe}\", R\"yaml(${text})yaml\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${configs}/${recipe})
endforeach()
configure_file(bundled.cpp.in bundled.cpp @ONLY)

passl_module(recipe COLD
  FOLDERS .
  SOURCES ${CMAKE_CURRENT_BINARY_DIR}/bundled.cpp
  USES core data models train
  HIDES yaml-cpp::yaml-cpp)
# The linters check every batch, and this file is generated.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/bundled.cpp PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)
