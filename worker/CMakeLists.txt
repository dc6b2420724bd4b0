add_library(tandem_worker
  build_cache.cc core_turns.cc provision_command.cc provisioner.cc
  artifacts.cc attempt_feed.cc batch_size_search.cc case_run.cc changed_model.cc checker.cc checkup.cc
  clock_lock.cc core_shares.cc cpu.cc device_locks.cc device_monitor.cc device_probe.cc environments.cc
  findings.cc fork_server.cc gpu_pytorch.cc gpus.cc job_error.cc job_files.cc job_loop.cc job_run.cc job_user.cc
  job_sources.cc source_tree.cc
  job_variables.cc job_workspace.cc keeper.cc measurement.cc memory_cgroup.cc message_socket.cc
  output_files.cc process_tree.cc reference_cache.cc result_size.cc state_folder.cc subject.cc
  supervisor.cc sweep.cc timed_call_checker.cc timed_side.cc timings.cc turn_taking.cc warm_up.cc worker.cc
  vendors/amd.cc vendors/common.cc vendors/intel.cc vendors/nvidia.cc vendors/tool.cc)
tandem_embed_files(tandem_worker RunnerFiles ${PROJECT_SOURCE_DIR}/runner/python *.py *.json)
target_link_libraries(tandem_worker
  PUBLIC tandem_base tandem_core
  PRIVATE tandem_rpc nlohmann_json::nlohmann_json)
target_precompile_headers(tandem_worker REUSE_FROM common_headers)
