# Four components: `commands` and `library`; for a tarball, `bundled`; and for tools/gpu-check, `check`.
include(CMakePackageConfigHelpers)

set(commands train probe embed predict export sweep data)
list(TRANSFORM commands PREPEND app_ OUTPUT_VARIABLE programs)
# Beside themselves first, and then wherever a library outside the system's folders was found. As
# RPATH and not RUNPATH, that also holds for the libraries' own libraries.
set(relocated ${programs})
if(TARGET passl_gpu_check)
  list(APPEND relocated passl_gpu_check)
  install(TARGETS passl_gpu_check RUNTIME DESTINATION bin COMPONENT check EXCLUDE_FROM_ALL)
  install(PROGRAMS tools/gpu-check-run DESTINATION . RENAME run COMPONENT check EXCLUDE_FROM_ALL)
  install(DIRECTORY tools/oracle DESTINATION . COMPONENT check EXCLUDE_FROM_ALL
    FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
endif()
set_target_properties(${relocated} PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib/passl" INSTALL_RPATH_USE_LINK_PATH ON
  LINK_OPTIONS LINKER:--disable-new-dtags)
set_target_properties(passl_shared PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
target_link_options(passl_shared PRIVATE LINKER:--disable-new-dtags)
install(TARGETS ${programs} RUNTIME DESTINATION bin COMPONENT commands)
install(TARGETS passl_shared passl_loopback LIBRARY DESTINATION lib/passl COMPONENT commands)
install(DIRECTORY configs DESTINATION share/passl COMPONENT commands)
install(PROGRAMS tools/train.sbatch DESTINATION share/passl COMPONENT commands)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/passl COMPONENT commands)
install(DIRECTORY docs DESTINATION share/doc/passl COMPONENT commands)
foreach(command ${commands})
  install(FILES tools/completion.bash DESTINATION share/bash-completion/completions
    RENAME passl_${command} COMPONENT commands)
endforeach()

# All but the C library, which must match the system's loader. libcurl is not linked, but a newer
# system's own might not load beside the bundled libcrypto.
find_library(curl_LIBRARY NAMES libcurl.so.4 REQUIRED)
install(CODE "set(curl ${curl_LIBRARY})" COMPONENT bundled EXCLUDE_FROM_ALL)
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES $<TARGET_FILE:passl_shared> ${curl}
    RESOLVED_DEPENDENCIES_VAR found
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|util|pthread|resolv)\\.so"
    CONFLICTING_DEPENDENCIES_PREFIX conflicting)
  foreach(name ${conflicting_FILENAMES})
    list(GET conflicting_${name} 0 first)
    list(APPEND found ${first})
  endforeach()
  foreach(needed ${found} ${curl})
    get_filename_component(name ${needed} NAME)
    file(REAL_PATH ${needed} real)
    file(INSTALL ${real} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/passl RENAME ${name})
  endforeach()
]] COMPONENT bundled EXCLUDE_FROM_ALL)

set(modules core backends data losses models weights train eval recipe jobs)
foreach(module ${modules} gpu mpi)
  set_target_properties(passl_${module} PROPERTIES EXPORT_NAME ${module})
  target_compile_features(passl_${module} INTERFACE cxx_std_20)
  install(TARGETS passl_${module} EXPORT passl ARCHIVE DESTINATION lib COMPONENT library)
endforeach()
set_target_properties(passl_imgcodecs PROPERTIES EXPORT_NAME imgcodecs)
install(TARGETS passl_imgcodecs EXPORT passl ARCHIVE DESTINATION lib COMPONENT library)
include(cmake/public_headers.cmake)
install(EXPORT passl NAMESPACE passl:: FILE targets.cmake DESTINATION lib/cmake/passl
  COMPONENT library)
configure_file(cmake/passl-config.cmake.in passl-config.cmake @ONLY)
write_basic_package_version_file(passl-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/passl-config.cmake cmake/dependencies.cmake
  ${PROJECT_BINARY_DIR}/passl-config-version.cmake DESTINATION lib/cmake/passl COMPONENT library)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The passl developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Self-supervised training of image backbones")
set(CPACK_PACKAGE_DESCRIPTION "Trains, probes and exports ResNets, ViTs and ConvNeXts.")
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};passl;commands;/")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS openmpi-bin)
include(CPack)
