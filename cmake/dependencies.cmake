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
set(passl_header_folders opencv5 opencv4 gdcm-3.2 gdcm-3.0 gdcm-2.8 openjpeg-2.5 openjpeg-2.4 openjpeg-2.3)
function(passl_import target header)
  find_path(${target}_INCLUDE ${header} PATH_SUFFIXES ${passl_header_folders} REQUIRED)
  add_library(passl::${target} INTERFACE IMPORTED)
  target_include_directories(passl::${target} INTERFACE ${${target}_INCLUDE})
  foreach(library ${ARGN})
    find_library(${library}_LIBRARY ${library} REQUIRED)
    target_link_libraries(passl::${target} INTERFACE ${${library}_LIBRARY})
  endforeach()
endfunction()

# Defines passl::TARGET for a library that the build can do without. If the library is there, and the
# option PASSL_WITH_<TARGET> is not OFF, the target defines PASSL_HAS_<TARGET>. Otherwise it is empty.
function(passl_import_optional target header)
  string(TOUPPER ${target} name)
  option(PASSL_WITH_${name} "Use ${target} if it is installed" ON)
  find_path(${target}_INCLUDE ${header} PATH_SUFFIXES ${passl_header_folders})
  if(PASSL_WITH_${name} AND ${target}_INCLUDE)
    passl_import(${target} ${header} ${ARGN})
    target_compile_definitions(passl::${target} INTERFACE PASSL_HAS_${name})
  else()
    message(STATUS "Building without ${target}")
    add_library(passl::${target} INTERFACE IMPORTED)
  endif()
endfunction()

passl_import_optional(charls charls/charls.h charls)
passl_import_optional(gdcm gdcmReader.h gdcmDSED gdcmCommon gdcmjpeg12 gdcmjpeg16)
passl_import_optional(giflib gif_lib.h gif)
passl_import_optional(hnswlib hnswlib/hnswlib.h)
passl_import_optional(openjpeg openjpeg.h openjp2)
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
