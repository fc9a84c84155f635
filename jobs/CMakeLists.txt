passl_room(jobs
  SOURCES announcement.cpp comparison.cpp console.cpp data_counts.cpp data_tools.cpp deployment.cpp device.cpp
          embed.cpp engine_record.cpp export.cpp
          feature_extractor.cpp health_watch.cpp inherited_settings.cpp json.cpp label_free.cpp memory_fit.cpp
          model_metadata.cpp outputs.cpp probe.cpp probe_data.cpp overlap.cpp process.cpp profiler.cpp progress.cpp
          recipe_data.cpp relaunch.cpp run.cpp run_data.cpp run_folder.cpp run_setup.cpp sample_views.cpp
          saver.cpp sgd_protocol.cpp
          starting_state.cpp stop_signals.cpp table.cpp train.cpp unreadable.cpp validation.cpp
          version.cpp report/chart.cpp report/events.cpp report/history.cpp report/html.cpp report/pictures.cpp
          report/run_report.cpp
          sweep/earlier.cpp sweep/folder.cpp sweep/page.cpp sweep/preparation.cpp sweep/results.cpp
          sweep/runner.cpp sweep/slurm.cpp sweep/standings.cpp sweep/sweep.cpp sweep/trial.cpp
  USES core backends gpu mpi data eval models recipe train
  HIDES nlohmann_json::nlohmann_json)
set_source_files_properties(relaunch.cpp PROPERTIES
  COMPILE_DEFINITIONS PASSL_MPIRUN="${MPIEXEC_EXECUTABLE}")
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS PASSL_VERSION="${PROJECT_VERSION}")
