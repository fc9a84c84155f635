# Installs the public C++ API: the headers that the manual shows, and those that they include.
# All other headers are internal (docs/installing.md).
file(GLOB losses RELATIVE ${PROJECT_SOURCE_DIR} losses/*.h)
set(pending
  jobs/train.h jobs/comparison.h jobs/embed.h jobs/predict.h jobs/export.h jobs/data_tools.h
  jobs/explore.h core/support/error.h
  core/ops.h core/operations/matrices.h models/head.h models/fitted_settings.h ${losses})
set(installed "")
while(pending)
  list(POP_FRONT pending header)
  if(header IN_LIST installed)
    continue()
  endif()
  list(APPEND installed ${header})
  get_filename_component(folder ${header} DIRECTORY)
  install(FILES ${header} DESTINATION include/passl/${folder} COMPONENT library)

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(STRINGS ${header} includes REGEX "^#include \"")
  list(TRANSFORM includes REPLACE "^#include \"([^\"]+)\".*" "\\1")
  list(APPEND pending ${includes})
endwhile()
