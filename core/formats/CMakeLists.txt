add_library(tandem_formats
  csv_reader.cc csv_writer.cc dates.cc harness_writers.cc json_reader.cc json_splitter.cc labels.cc
  layout.cc numbers.cc outcomes.cc own_writers.cc reader.cc row_builder.cc table_reader.cc
  text_source.cc)
target_include_directories(tandem_formats SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
target_link_libraries(tandem_formats
  PUBLIC tandem_core
  PRIVATE absl::time nlohmann_json::nlohmann_json re2::re2)
target_precompile_headers(tandem_formats REUSE_FROM common_headers)
