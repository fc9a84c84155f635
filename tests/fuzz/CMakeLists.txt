# The parsers' own sources again, with sanitizers. The linker takes the rest from the libraries.
set(parsers
  core/settings/options.cpp data/codecs/dicom/structure.cpp data/codecs/npy.cpp
  data/index/name_table.cpp data/index/tree.cpp data/index/tree_labels.cpp
  data/sources/archives/archive.cpp data/sources/archives/gzip_file.cpp data/sources/archives/tar.cpp
  data/sources/archives/tar_reader.cpp data/sources/archives/zip.cpp data/sources/idx.cpp
  data/sources/lists/list_file.cpp data/sources/lists/list_form.cpp data/sources/lists/listed_files.cpp
  data/sources/lists/table_rows.cpp data/sources/lists/text_lines.cpp data/sources/pack.cpp
  recipe/composition.cpp recipe/yaml.cpp weights/import/pickle.cpp weights/import/weight_file.cpp
  weights/safetensors.cpp)
passl_replaceable(parsers)
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
if(PASSL_FUZZ)
  set(target passl_fuzz)
  add_executable(${target} entry.cpp)
  list(APPEND sanitizers -fsanitize=fuzzer)
  target_compile_options(${target} PRIVATE -O1)
else()
  set(target passl_parser_tests)
  add_executable(${target} parsers_test.cpp)
  target_link_libraries(${target} PRIVATE GTest::gtest_main)
  target_compile_options(${target} PRIVATE -O0)
  add_test(NAME AddressSanitizer.Parsers COMMAND ${target})
  add_library(passl_fuzz_entry OBJECT entry.cpp) # so that it is compiled and linted
  target_link_libraries(passl_fuzz_entry PRIVATE passl_core)
endif()
target_sources(${target} PRIVATE targets.cpp ${parsers})
target_link_libraries(${target}
  PRIVATE passl_recipe nlohmann_json::nlohmann_json passl::archive passl::zip yaml-cpp::yaml-cpp ZLIB::ZLIB)
target_compile_definitions(${target}
  PRIVATE PASSL_SOURCE_DIR="${PROJECT_SOURCE_DIR}" _GLIBCXX_ASSERTIONS)
target_compile_options(${target} PRIVATE -g1 ${sanitizers})
target_link_options(${target} PRIVATE ${sanitizers})
