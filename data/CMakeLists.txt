passl_room(data
  SOURCES alpha.cpp batches.cpp cache.cpp cifar.cpp color.cpp dataset.cpp decode.cpp folder.cpp
          geometry.cpp gif.cpp identity.cpp idx.cpp index_cache.cpp joined.cpp jpeg.cpp labels.cpp
          levels.cpp list_file.cpp loader.cpp masks.cpp name_table.cpp noise.cpp omissions.cpp
          other_codecs.cpp pack.cpp path_patterns.cpp pipeline.cpp pixels.cpp png.cpp resize.cpp
          sheet.cpp sources.cpp survey.cpp synthetic.cpp table_rows.cpp tally.cpp tar.cpp
          tar_reader.cpp text_lines.cpp tiff.cpp tiff_file.cpp tiff_stack.cpp transforms.cpp tree.cpp
          tree_labels.cpp versions.cpp webp.cpp
  USES core
  HIDES passl_imgcodecs passl::archive passl::webp passl::xxhash GIF::GIF Iconv::Iconv JPEG::JPEG
        nlohmann_json::nlohmann_json PNG::PNG TIFF::TIFF ZLIB::ZLIB Threads::Threads)
# Without fused multiply-adds, the views are the same on every processor.
target_compile_options(passl_data PRIVATE
  -ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd)
