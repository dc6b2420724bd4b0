find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

add_executable(tandem_tests
  base/files_and_processes_test.cc
  base/http_client_test.cc
  client/curves_test.cc client/reports_test.cc
  client/gate_reports_test.cc
  core/expectations_test.cc
  core/expectations_update_test.cc
  core/bisection_test.cc core/slowdown_test.cc
  core/change_points_test.cc core/formats_test.cc
  core/accuracy_test.cc core/batch_test.cc core/speedup_test.cc core/timing_guards_test.cc
  core/timed_calls_test.cc
  core/on_call_test.cc server/automation_test.cc server/on_call_test.cc
  core/triage_test.cc
  core/device_names_test.cc worker/gpu_pytorch_test.cc
  server/coordinator_test.cc server/database_file_test.cc
  server/dashboard_test.cc
  core/comparison_test.cc server/history_test.cc
  server/operations_test.cc server/scheduling_test.cc server/simulation_test.cc
  server/builds_test.cc
  worker/builds_test.cc
  worker/message_socket_test.cc
  worker/source_tree_test.cc
  worker/recordings_test.cc worker/vendors_test.cc
  worker/batch_size_search_test.cc worker/devices_test.cc worker/storage_test.cc worker/turn_taking_test.cc)
target_link_libraries(tandem_tests PRIVATE
  tandem_reports tandem_server tandem_worker GTest::gmock_main)
target_link_libraries(tandem_tests PRIVATE tandem_expectations tandem_gate_reports)
# Optimising tests takes longer than it saves.
target_compile_options(tandem_tests PRIVATE -O0 -Wno-sign-compare)
target_precompile_headers(tandem_tests PRIVATE ${common_headers} <gmock/gmock.h>)
gtest_discover_tests(tandem_tests DISCOVERY_MODE PRE_TEST)

add_subdirectory(fuzz)
