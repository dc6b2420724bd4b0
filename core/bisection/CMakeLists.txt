add_library(tandem_bisection
  failure_search.cc runs.cc search.cc slowdown_search.cc steps.cc wording.cc)
target_link_libraries(tandem_bisection PUBLIC tandem_core)
target_precompile_headers(tandem_bisection REUSE_FROM common_headers)
