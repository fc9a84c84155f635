passl_module(jobs COLD USES core backends gpu mpi data eval models recipe train weights)
target_link_libraries(passl_jobs PUBLIC nlohmann_json::nlohmann_json PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(launch/relaunch.cpp PROPERTIES
  COMPILE_DEFINITIONS PASSL_MPIRUN="${MPIEXEC_EXECUTABLE}")
set_source_files_properties(launch/version.cpp PROPERTIES
  COMPILE_DEFINITIONS PASSL_VERSION="${PROJECT_VERSION}")
