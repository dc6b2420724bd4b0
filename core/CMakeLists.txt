add_library(tandem_core
  curves.cc device_names.cc reproduction_command.cc
  accuracy.cc batch_file.cc batch_rules.cc elements.cc file_reference.cc job_id.cc matrix.cc
  builds.cc fallback.cc job_match.cc method.cc other_builds.cc
  overrides.cc placement.cc priority.cc slowdown.cc speedup.cc statistics.cc suites.cc
  tensor_comparison.cc tensor_rule.cc text.cc timing_guards.cc vocabulary.cc worker_supply.cc
  timed_outputs.cc unclaimed_time.cc warm_up.cc
  yaml_document.cc yaml_progress.cc yaml_reader.cc)
tandem_embed_files(tandem_core SuiteFiles ${PROJECT_SOURCE_DIR}/suites *.yaml)
target_include_directories(tandem_core SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
target_link_libraries(tandem_core
  PUBLIC tandem_messages absl::status absl::status_macros absl::statusor absl::str_format
         absl::strings
  PRIVATE re2::re2 yaml-cpp::yaml-cpp)
target_precompile_headers(tandem_core REUSE_FROM common_headers)

add_subdirectory(expectations)
add_subdirectory(bisection)
add_subdirectory(formats)
add_subdirectory(history)
add_subdirectory(on_call)
add_subdirectory(triage)
