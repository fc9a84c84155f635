find_package(Boost CONFIG REQUIRED COMPONENTS program_options)
passl_module(command COLD SOURCES command.cpp USES jobs HIDES Boost::program_options)

# The commands share one copy of the code and of the GPU's kernels, which keeps packages small.
add_library(passl_shared SHARED)
foreach(module core backends gpu mpi data losses models weights train eval recipe jobs command)
  target_sources(passl_shared PRIVATE $<TARGET_OBJECTS:passl_${module}>)
endforeach()
target_link_libraries(passl_shared PRIVATE passl_command INTERFACE fmt::fmt nlohmann_json::nlohmann_json)
target_include_directories(passl_shared INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_definitions(passl_shared
  INTERFACE $<TARGET_PROPERTY:passl_core,INTERFACE_COMPILE_DEFINITIONS>)
target_link_options(passl_shared PRIVATE LINKER:--exclude-libs,ALL,-Bsymbolic-functions)
set_target_properties(passl_shared PROPERTIES OUTPUT_NAME passl LINKER_LANGUAGE CXX)

add_library(passl_loopback MODULE loopback.cpp)
add_dependencies(passl_shared passl_loopback)

# A command's target is app_NAME, because passl_train is also the name of a module's.
add_custom_target(apps)
foreach(name train probe embed predict export sweep data)
  add_executable(app_${name} passl_${name}.cpp)
  target_link_libraries(app_${name} PRIVATE passl_shared)
  set_target_properties(app_${name} PROPERTIES OUTPUT_NAME passl_${name})
  add_dependencies(apps app_${name})
endforeach()
target_sources(app_data PRIVATE data_outcomes.cpp)
