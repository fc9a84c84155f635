passl_module(jobs USES core backends gpu mpi data eval models recipe train weights
  HIDES nlohmann_json::nlohmann_json)
set_source_files_properties(launch/relaunch.cpp PROPERTIES
  COMPILE_DEFINITIONS PASSL_MPIRUN="${MPIEXEC_EXECUTABLE}")
set_source_files_properties(launch/version.cpp PROPERTIES
  COMPILE_DEFINITIONS PASSL_VERSION="${PROJECT_VERSION}")
