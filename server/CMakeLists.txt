add_library(tandem_store
  store/ancestry.cc
  store/alert_inquiries.cc
  store/attempt_views.cc
  store/attempts.cc
  store/audit.cc
  store/batch_ends.cc
  store/batches.cc
  store/bisections.cc
  store/briefs.cc
  store/catalogue.cc
  store/changes.cc
  store/commits.cc
  store/database_file.cc
  store/durations.cc
  store/flakes.cc
  store/gates.cc
  store/holds.cc
  store/imports.cc
  store/invalidations.cc
  store/job_builds.cc
  store/job_views.cc
  store/notices.cc
  store/outbox.cc
  store/outputs.cc
  store/reader_pool.cc
  store/readings.cc
  store/rerun_terms.cc
  store/reruns.cc
  store/sources.cc
  store/result_rows.cc
  store/results.cc
  store/revisions.cc
  store/schedules.cc
  store/runs.cc
  store/selection.cc
  store/series.cc
  store/snapshots.cc
  store/sqlite.cc
  store/tokens.cc
  store/upkeep.cc
  store/verdicts.cc
  store/webhooks.cc
)
tandem_embed_files(tandem_store MigrationFiles ${PROJECT_SOURCE_DIR}/migrations *.sql)
target_link_libraries(tandem_store
  PUBLIC tandem_base tandem_core tandem_history_rules tandem_on_call_rules
  PRIVATE tandem_triage SQLite3::SQLite3 nlohmann_json::nlohmann_json)

add_library(tandem_server
  admin_service.cc
  automation/automation.cc
  automation/repository.cc
  automation/schedules.cc
  automation/service.cc
  automation/webhooks.cc
  backups.cc
  bisection/alert_watch.cc
  bisection/announcements.cc
  bisection/bisector.cc
  bisection/planning.cc
  bisection/service.cc
  caller.cc
  client_service.cc
  coordinator.cc
  dashboard/kernels.cc
  dashboard/overview.cc
  dashboard/points.cc
  dashboard/queue.cc
  dashboard/service.cc
  failure_streaks.cc
  fair_share.cc
  fleet.cc
  follow_up.cc
  forecast.cc
  front.cc
  gate/hearing.cc
  gate/imported_runs.cc
  gate/paired_runs.cc
  gate/service.cc
  gate/trunk_runs.cc
  gatekeeper.cc
  history/alerts.cc
  history/corrections.cc
  history/importer.cc
  history/questions.cc
  history/record_spool.cc
  history/service.cc
  http/any_call.cc
  http/api.cc
  http/assets.cc
  http/message.cc
  http/origins.cc
  http/probes.cc
  http/site.cc
  http_front.cc
  job_queue.cc
  leases.cc
  metrics.cc
  on_call/notices.cc
  on_call/rerun.cc
  on_call/service.cc
  public_site.cc
  requests.cc
  retention.cc
  scheduler.cc
  scheduler_attempts.cc
  scheduler_holds.cc
  scheduler_reruns.cc
  server.cc
  tls_files.cc
  token_book.cc
  waiting_room.cc
  source_service.cc
  worker_service.cc
)
target_link_libraries(tandem_server
  PUBLIC tandem_store
  PRIVATE tandem_http_client tandem_rpc OpenSSL::SSL prometheus-cpp::core gRPC::grpc++_reflection
          nlohmann_json::nlohmann_json
          # Only reflection looks for it.
          $<LINK_LIBRARY:WHOLE_ARCHIVE,tandem_health_descriptor>)
target_link_libraries(tandem_server PUBLIC tandem_triage)
target_link_libraries(tandem_server PRIVATE tandem_bisection)
target_precompile_headers(tandem_store REUSE_FROM common_headers)
target_precompile_headers(tandem_server REUSE_FROM common_headers)

# The library's own target would also link whatever compressors the system has.
target_include_directories(tandem_server SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
set_source_files_properties(http_front.cc PROPERTIES
  COMPILE_DEFINITIONS "CPPHTTPLIB_OPENSSL_SUPPORT;CPPHTTPLIB_LISTEN_BACKLOG=256"
  SKIP_PRECOMPILE_HEADERS ON)
