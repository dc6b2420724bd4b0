add_library(tandem_on_call_rules
  announcement.cc
  cron.cc
  retries.cc
  verdict.cc
  words.cc
)
target_link_libraries(tandem_on_call_rules
  PUBLIC tandem_core absl::time
  PRIVATE nlohmann_json::nlohmann_json)
target_precompile_headers(tandem_on_call_rules REUSE_FROM common_headers)
