passl_room(train
  SOURCES across_ranks.cpp buckets.cpp checkpoint.cpp executor.cpp feed.cpp loop.cpp loss_scale.cpp optimizer.cpp
          parameter_groups.cpp passes.cpp placement.cpp recompute.cpp safetensors.cpp schedule.cpp
          sharding.cpp snapshot.cpp trainer.cpp
          import/foreign_names.cpp import/pickle.cpp import/starting_weights.cpp
          import/weight_file.cpp
          pipeline/cut.cpp pipeline/runner.cpp pipeline/stages.cpp pipeline/timetable.cpp
          server/client.cpp server/plan.cpp server/served.cpp server/server.cpp server/shard.cpp
  USES core models
  HIDES nlohmann_json::nlohmann_json passl::zip ZLIB::ZLIB Threads::Threads)
