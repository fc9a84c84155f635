passl_module(data USES core
  HIDES passl_imgcodecs passl::archive passl::webp passl::xxhash passl::zip JPEG::JPEG
        passl::charls passl::gdcm passl::giflib passl::openjpeg
        nlohmann_json::nlohmann_json PNG::PNG TIFF::TIFF ZLIB::ZLIB Threads::Threads)
# Without fused multiply-adds, the views are the same on every processor.
target_compile_options(passl_data PRIVATE
  -ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd)
# GCC objects to a null pointer in GDCM's constructor of an empty value, which reads no bytes from it.
set_source_files_properties(codecs/dicom/tags.cpp PROPERTIES COMPILE_OPTIONS "-Wno-nonnull;-O1")
set_source_files_properties(codecs/dicom/lossless_jpeg.cpp codecs/dicom/twelve_bit_jpeg.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
