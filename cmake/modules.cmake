# The functions that define the modules (docs/architecture.md), and the batches that they compile in.

# Makes `target` compile the files of each folder as one batch. Most of a single file's time goes to
# the standard library's templates, so this is about three times as fast.
function(passl_batch_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    get_filename_component(source ${source} ABSOLUTE)
    get_filename_component(folder ${source} DIRECTORY)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} batch)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${batch})
  endforeach()
endfunction()

# Defines the library passl_NAME from SOURCES, and from every source file in or under FOLDERS. With
# neither, it takes the current folder. It links the modules in USES. The libraries in HIDES are
# linked too, but their headers stay out of the module's own.
#
# A module that is marked COLD has no loop that a step or a loader waits for. It is optimised less,
# which saves a third of its build time.
function(passl_module name)
  cmake_parse_arguments(PARSE_ARGV 1 MODULE "COLD" "" "FOLDERS;SOURCES;USES;HIDES")
  if(NOT MODULE_FOLDERS AND NOT MODULE_SOURCES)
    set(MODULE_FOLDERS .)
  endif()
  foreach(folder ${MODULE_FOLDERS})
    get_filename_component(folder ${folder} ABSOLUTE)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS ${folder}/*.cpp)
    list(APPEND MODULE_SOURCES ${found})
  endforeach()
  add_library(passl_${name} STATIC ${MODULE_SOURCES})
  passl_batch_by_folder(passl_${name})
  list(TRANSFORM MODULE_USES PREPEND passl_)
  target_include_directories(passl_${name}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include/passl>)
  target_link_libraries(passl_${name} PUBLIC ${MODULE_USES} PRIVATE ${MODULE_HIDES})
  if(MODULE_COLD)
    target_compile_options(passl_${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
endfunction()

# A test may compile some of the modules' sources again, with a sanitizer, and link them in the place
# of the modules' own. `list` names a variable with their paths, which this makes absolute. In each
# module they form a batch of their own, so that the linker can leave out exactly that object.
function(passl_replaceable list)
  foreach(source ${${list}})
    string(REGEX MATCH "^[a-z]+" module ${source})
    set_source_files_properties(${PROJECT_SOURCE_DIR}/${source} TARGET_DIRECTORY passl_${module}
      PROPERTIES UNITY_GROUP ${list})
  endforeach()
  list(TRANSFORM ${list} PREPEND ${PROJECT_SOURCE_DIR}/)
  set(${list} ${${list}} PARENT_SCOPE)
endfunction()
