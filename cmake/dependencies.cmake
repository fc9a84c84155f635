# Conda's compiler links conda's libraries, so their headers must not be the system's.
if(DEFINED ENV{CONDA_PREFIX})
  set(conda $ENV{CONDA_PREFIX})
  cmake_path(IS_PREFIX conda ${CMAKE_CXX_COMPILER} NORMALIZE compiler_is_from_conda)
  if(compiler_is_from_conda)
    list(APPEND CMAKE_PREFIX_PATH ${conda})
  endif()
endif()

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
set(MPI_CXX_SKIP_MPICXX ON) # only its C interface is used
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(ZLIB REQUIRED)
find_package(JPEG REQUIRED) # libjpeg-turbo, which alone can crop as it decodes
find_package(GIF REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

find_package(yaml-cpp REQUIRED)
if(NOT TARGET yaml-cpp::yaml-cpp) # the name before 0.8
  add_library(yaml-cpp::yaml-cpp ALIAS yaml-cpp)
endif()

# These are found by their files. Debian's CMake package for oneDNN demands OpenCL's headers, its
# package for OpenCV every module, with a gigabyte of GUI and video libraries, and libzip's its tools.
function(passl_import target header)
  find_path(${target}_INCLUDE ${header} PATH_SUFFIXES opencv5 opencv4 REQUIRED)
  add_library(passl::${target} INTERFACE IMPORTED)
  target_include_directories(passl::${target} INTERFACE ${${target}_INCLUDE})
  foreach(library ${ARGN})
    find_library(${library}_LIBRARY ${library} REQUIRED)
    target_link_libraries(passl::${target} INTERFACE ${${library}_LIBRARY})
  endforeach()
endfunction()

passl_import(curl_headers curl/curl.h) # the library is loaded when a download first needs it
passl_import(onednn oneapi/dnnl/dnnl.hpp dnnl)
passl_import(opencv opencv2/imgcodecs.hpp opencv_imgproc opencv_core)
passl_import(utf8proc utf8proc.h utf8proc)
passl_import(webp webp/demux.h webpdemux webp)
passl_import(xxhash xxhash.h xxhash)
passl_import(zip zip.h zip)
# The shared libarchive brings libxml2 and ICU, which are 35 MB, for formats other than tar. Linking
# the static one, where there is one, takes only the tar reader.
find_library(archive_LIBRARY NAMES libarchive.a archive REQUIRED)
passl_import(archive archive.h archive)
