# What needs no command line or connection, so that tests can link it.
add_library(tandem_reports
  calibration.cc curves.cc explanation.cc job_json.cc job_text.cc plot.cc report.cc result_json.cc
  table.cc
  on_call/moments.cc
  on_call/reports.cc
  bisection/bisection_report.cc
  history/attempts_report.cc history/changes_report.cc history/comparison_report.cc
  history/results_report.cc history/series_text.cc history/summary_report.cc)
target_link_libraries(tandem_reports PUBLIC
  tandem_bisection
  tandem_core tandem_formats tandem_history_rules nlohmann_json::nlohmann_json)

add_library(tandem_gate_reports
  gate/annotations.cc gate/github_api.cc gate/github_comment.cc gate/json_report.cc
  gate/junit_report.cc gate/markdown_report.cc gate/terminal_report.cc gate/wording.cc)
target_link_libraries(tandem_gate_reports PUBLIC tandem_http_client tandem_reports)
target_precompile_headers(tandem_gate_reports REUSE_FROM common_headers)

add_executable(tandem
  all_devices.cc
  commands/export.cc commands/import.cc upload.cc
  batch_flags.cc
  bisection/follow_bisection.cc
  browser.cc
  cli11.cc
  command.cc
  completion.cc
  connection.cc
  credential_flags.cc
  crew.cc
  daemon_log.cc
  follow.cc
  gate/report_flags.cc
  git.cc
  git_files.cc
  local_files.cc
  tree_sender.cc
  gpu_backends.cc
  gpu_python.cc
  harness_flags.cc
  history_flags.cc
  host_flags.cc
  job_records.cc
  main.cc
  on_call/actions.cc
  on_call/notices.cc
  output_flag.cc
  plot_flag.cc
  private_socket.cc
  progress.cc
  query.cc
  report_page.cc
  reproduction.cc
  resume.cc
  grace_period.cc
  slurm.cc
  slurm_worker.cc
  worker_flags.cc
  commands/artifacts.cc
  commands/audit.cc
  commands/bisect.cc
  commands/bisections.cc
  commands/calibrate.cc
  commands/cancel.cc
  commands/database.cc
  commands/doctor.cc
  commands/explain.cc
  commands/flaky.cc
  commands/fleet.cc
  commands/gate.cc
  gate/expectation_files.cc
  commands/history.cc
  commands/changes.cc
  commands/commits.cc
  commands/compare.cc
  commands/incident.cc
  commands/invalidate.cc
  commands/show.cc
  commands/summary.cc
  commands/list.cc
  commands/logs.cc
  commands/report.cc
  commands/reproduce.cc
  commands/rerun.cc
  commands/run.cc
  commands/schedule.cc
  commands/server.cc
  commands/status.cc
  commands/token.cc
  commands/ui.cc
  commands/unstable.cc
  commands/wait.cc
  commands/webhook.cc
  commands/worker.cc
  commands/workers.cc
)
tandem_embed_files(tandem WebFiles ${PROJECT_BINARY_DIR}/web *)
# CLI11 is then compiled once, in cli11.cc.
target_compile_definitions(tandem PRIVATE CLI11_COMPILE)
target_link_libraries(tandem PRIVATE
  tandem_reports tandem_rpc tandem_server tandem_worker CLI11::CLI11 absl::log_globals
  absl::log_initialize absl::log_sink_registry)
target_link_libraries(tandem PRIVATE tandem_expectations tandem_gate_reports re2::re2)
target_precompile_headers(tandem_reports REUSE_FROM common_headers)
target_precompile_headers(tandem PRIVATE ${common_headers} <CLI/CLI.hpp> <nlohmann/json.hpp>)

set(source_commit ${CMAKE_CURRENT_BINARY_DIR}/source_commit.cc)
add_custom_target(tandem_source_commit
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DSOURCE=${source_commit}
          -P ${PROJECT_SOURCE_DIR}/cmake/write_source_commit.cmake
  BYPRODUCTS ${source_commit}
  COMMENT "Checking the commit"
  VERBATIM)
target_sources(tandem PRIVATE ${source_commit})
set_source_files_properties(${source_commit} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
