add_library(tandem_history_rules
  change_points.cc comparison.cc conditions.cc confirmation.cc environment_changes.cc figures.cc
  series_fit.cc series_noise.cc summary.cc trend.cc)
target_link_libraries(tandem_history_rules PUBLIC tandem_core)
target_precompile_headers(tandem_history_rules REUSE_FROM common_headers)
