# Defines passl_imgcodecs: OpenCV's image codecs, without GDAL.
#
# Debian and Ubuntu link opencv_imgcodecs to GDAL, which brings over a hundred more libraries, and
# which OpenCV uses only for imread's IMREAD_LOAD_GDAL and for elevation files. They ship the module
# as a static archive too. So we take the objects from that, link the codec libraries that the
# shared one does, and leave GDAL out. Elsewhere the system's library is used as it is.
find_library(opencv_imgcodecs_LIBRARY opencv_imgcodecs REQUIRED)
cmake_path(REPLACE_EXTENSION opencv_imgcodecs_LIBRARY .a OUTPUT_VARIABLE archive)
execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${opencv_imgcodecs_LIBRARY} OUTPUT_VARIABLE headers)
string(REGEX MATCHALL "NEEDED +[^\n]+" needed "${headers}")

if(NOT needed MATCHES libgdal OR NOT EXISTS ${archive})
  add_library(passl_imgcodecs INTERFACE)
  target_link_libraries(passl_imgcodecs INTERFACE ${opencv_imgcodecs_LIBRARY} passl::opencv)
  return()
endif()

set(folder ${PROJECT_BINARY_DIR}/imgcodecs)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${archive})
file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${folder} PATTERNS *.o)
file(GLOB objects ${folder}/*.o)

# Each function of GDAL's becomes one that returns null. OpenCV then sees a GDAL that has no driver
# to register and can open no file, so it calls none of the others.
passl_write_placeholders(${folder}/without_gdal.cpp ${archive} "^(_ZNK?[0-9]+)?GDAL" 0 --undefined-only)

add_library(passl_imgcodecs STATIC ${objects} ${folder}/without_gdal.cpp)
# Hidden, so that a Python process's own GDAL is never mistaken for it.
set_target_properties(passl_imgcodecs PROPERTIES UNITY_BUILD OFF CXX_VISIBILITY_PRESET hidden)
list(FILTER needed EXCLUDE REGEX "lib(gdal|opencv_[a-z]+|c|m|gcc_s|stdc\\+\\+)\\.so|ld-linux")
list(TRANSFORM needed REPLACE "NEEDED +" "-l:")
target_link_libraries(passl_imgcodecs PUBLIC passl::opencv PRIVATE ${needed})
