add_library(tandem_history_rules
  comparison.cc conditions.cc confirmation.cc environment_changes.cc figures.cc summary.cc trend.cc)
target_link_libraries(tandem_history_rules PUBLIC tandem_core)
target_precompile_headers(tandem_history_rules REUSE_FROM common_headers)
