passl_module(weights USES core models HIDES nlohmann_json::nlohmann_json passl::zip ZLIB::ZLIB)
