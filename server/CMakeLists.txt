add_library(tandem_server)
tandem_sources(tandem_server .)
tandem_embed_files(tandem_server MigrationFiles ${PROJECT_SOURCE_DIR}/migrations *.sql)
target_link_libraries(tandem_server
  PUBLIC tandem_base tandem_core
  PRIVATE tandem_http_client tandem_rpc OpenSSL::SSL SQLite3::SQLite3 prometheus-cpp::core
          gRPC::grpc++_reflection
          # Only gRPC's reflection looks for this descriptor, so the linker would drop it.
          $<LINK_LIBRARY:WHOLE_ARCHIVE,tandem_health_descriptor>)
target_precompile_headers(tandem_server REUSE_FROM common_headers)

# cpp-httplib's own target would also link whatever compressors the system has.
target_include_directories(tandem_server SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
set_source_files_properties(http/http_server.cc PROPERTIES
  COMPILE_DEFINITIONS "CPPHTTPLIB_OPENSSL_SUPPORT;CPPHTTPLIB_LISTEN_BACKLOG=256"
  SKIP_PRECOMPILE_HEADERS ON)
