passl_room(data
  SOURCES batches.cpp cache.cpp caveats.cpp cifar.cpp color.cpp dataset.cpp decode.cpp folder.cpp
          geometry.cpp idx.cpp index_cache.cpp joined.cpp jpeg.cpp list_file.cpp loader.cpp name_table.cpp
          noise.cpp other_codecs.cpp pack.cpp path_patterns.cpp pipeline.cpp pixels.cpp png.cpp
          resize.cpp sheet.cpp sources.cpp survey.cpp synthetic.cpp table_rows.cpp tar.cpp
          text_lines.cpp tiff.cpp transforms.cpp versions.cpp
  USES core
  HIDES passl_imgcodecs Iconv::Iconv JPEG::JPEG PNG::PNG TIFF::TIFF ZLIB::ZLIB Threads::Threads)
# Without fused multiply-adds, the views are the same on every processor.
target_compile_options(passl_data PRIVATE
  -ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd)
