add_library(tandem_store
  store/attempts.cc
  store/audit.cc
  store/batches.cc
  store/database_file.cc
  store/job_views.cc
  store/outputs.cc
  store/reader_pool.cc
  store/results.cc
  store/series.cc
  store/sqlite.cc
  store/tokens.cc
)
tandem_embed_files(tandem_store MigrationFiles ${PROJECT_SOURCE_DIR}/migrations *.sql)
target_link_libraries(tandem_store
  PUBLIC tandem_base tandem_core
  PRIVATE SQLite3::SQLite3 nlohmann_json::nlohmann_json)

add_library(tandem_server
  caller.cc
  client_service.cc
  coordinator.cc
  fleet.cc
  front.cc
  gatekeeper.cc
  job_queue.cc
  server.cc
  tls_files.cc
  token_book.cc
  worker_service.cc
)
target_link_libraries(tandem_server
  PUBLIC tandem_store
  PRIVATE tandem_rpc OpenSSL::SSL gRPC::grpc++_reflection
          # Only reflection looks for it.
          $<LINK_LIBRARY:WHOLE_ARCHIVE,tandem_health_descriptor>)
target_precompile_headers(tandem_store REUSE_FROM common_headers)
target_precompile_headers(tandem_server REUSE_FROM common_headers)
