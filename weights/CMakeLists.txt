passl_module(weights USES core models
  HIDES nlohmann_json::nlohmann_json OpenSSL::Crypto passl::curl_headers passl::zip ZLIB::ZLIB
        ${CMAKE_DL_LIBS})
