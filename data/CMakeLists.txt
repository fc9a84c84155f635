passl_room(data
  SOURCES batches.cpp color.cpp dataset.cpp decode.cpp folder.cpp geometry.cpp idx.cpp loader.cpp
          pipeline.cpp synthetic.cpp
  USES core
  HIDES passl::opencv ZLIB::ZLIB Threads::Threads)
# Without fused multiply-adds, the views are the same on every processor.
target_compile_options(passl_data PRIVATE -ffp-contract=off -fno-trapping-math -fopenmp-simd)
