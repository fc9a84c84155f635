passl_module(data USES core
  HIDES passl_imgcodecs passl::archive passl::webp passl::xxhash GIF::GIF JPEG::JPEG
        nlohmann_json::nlohmann_json PNG::PNG TIFF::TIFF ZLIB::ZLIB Threads::Threads)
# Without fused multiply-adds, the views are the same on every processor.
target_compile_options(passl_data PRIVATE
  -ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd)
