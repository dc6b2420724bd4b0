add_library(tandem_base)
tandem_sources(tandem_base . EXCLUDE "rpc.cc|http_client.cc")
target_compile_definitions(tandem_base PRIVATE TANDEM_VERSION="${PROJECT_VERSION}")
target_link_libraries(tandem_base
  PUBLIC absl::cleanup absl::log absl::random_random absl::status absl::status_macros
         absl::statusor absl::str_format absl::strings absl::synchronization absl::time
  PRIVATE absl::log_sink_registry OpenSSL::Crypto ZLIB::ZLIB)

add_library(tandem_rpc rpc.cc)
target_link_libraries(tandem_rpc PUBLIC tandem_base tandem_services)

add_library(tandem_http_client http_client.cc)
target_link_libraries(tandem_http_client PUBLIC tandem_base PRIVATE CURL::libcurl)
