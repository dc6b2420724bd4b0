add_library(tandem_core)
tandem_sources(tandem_core .)
tandem_embed_files(tandem_core SuiteFiles ${PROJECT_SOURCE_DIR}/suites *.yaml)
target_include_directories(tandem_core SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
target_link_libraries(tandem_core
  PUBLIC tandem_messages absl::status absl::status_macros absl::statusor absl::str_format
         absl::strings absl::time nlohmann_json::nlohmann_json re2::re2
  PRIVATE yaml-cpp::yaml-cpp)
target_precompile_headers(tandem_core REUSE_FROM common_headers)
