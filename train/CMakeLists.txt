passl_room(train
  SOURCES checkpoint.cpp loop.cpp optimizer.cpp safetensors.cpp schedule.cpp trainer.cpp
  USES core models
  HIDES nlohmann_json::nlohmann_json ZLIB::ZLIB)
