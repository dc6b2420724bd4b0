add_library(tandem_expectations
  draft.cc fields.cc judge.cc observation.cc read.cc table_file.cc table_names.cc table_update.cc
  update.cc yaml_edit.cc yaml_file.cc yaml_layout.cc yaml_plan.cc)
target_include_directories(tandem_expectations SYSTEM PRIVATE ${BOOST_MATH_INCLUDE_DIR})
target_link_libraries(tandem_expectations
  PUBLIC tandem_core
  PRIVATE tandem_formats yaml-cpp::yaml-cpp)
target_precompile_headers(tandem_expectations REUSE_FROM common_headers)
