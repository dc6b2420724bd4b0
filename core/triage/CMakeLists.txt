add_library(tandem_triage counts.cc expected_figures.cc failures.cc likeness.cc passes.cc
                          rulings.cc slowdown.cc triage.cc)
target_include_directories(tandem_triage SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
target_link_libraries(tandem_triage PUBLIC tandem_core tandem_expectations tandem_history_rules)
target_precompile_headers(tandem_triage REUSE_FROM common_headers)
