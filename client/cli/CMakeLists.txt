# Everything but main() is a library, so that the tests can link it.
add_library(tandem_cli)
tandem_sources(tandem_cli . EXCLUDE ^main.cc)
tandem_embed_files(tandem_cli WebFiles ${PROJECT_BINARY_DIR}/web *)
# With this definition CLI11 is compiled once, in cli11.cc.
target_compile_definitions(tandem_cli PUBLIC CLI11_COMPILE)
target_link_libraries(tandem_cli PUBLIC
  tandem_http_client tandem_rpc tandem_server tandem_worker CLI11::CLI11 absl::log_globals
  absl::log_initialize)
target_precompile_headers(tandem_cli REUSE_FROM common_headers)

add_executable(tandem main.cc)
target_link_libraries(tandem PRIVATE tandem_cli)

set(source_commit ${CMAKE_CURRENT_BINARY_DIR}/source_commit.cc)
add_custom_target(tandem_source_commit
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DSOURCE=${source_commit}
          -P ${PROJECT_SOURCE_DIR}/cmake/write_source_commit.cmake
  BYPRODUCTS ${source_commit}
  COMMENT "Checking the commit"
  VERBATIM)
target_sources(tandem_cli PRIVATE ${source_commit})
set_source_files_properties(${source_commit} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
