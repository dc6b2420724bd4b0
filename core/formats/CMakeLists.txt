add_library(tandem_formats csv_writer.cc dates.cc)
target_link_libraries(tandem_formats
  PUBLIC tandem_core
  PRIVATE absl::time nlohmann_json::nlohmann_json)
target_precompile_headers(tandem_formats REUSE_FROM common_headers)
