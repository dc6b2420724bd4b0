add_library(tandem_worker)
tandem_sources(tandem_worker .)
# The vendors' files use the same function names, and tests/fuzz replaces tool.cc.
file(GLOB vendor_sources device/vendors/*.cc)
set_source_files_properties(${vendor_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
tandem_embed_files(tandem_worker RunnerFiles ${PROJECT_SOURCE_DIR}/runner/python *.py *.json)
target_link_libraries(tandem_worker PUBLIC tandem_base tandem_core PRIVATE tandem_rpc)
target_precompile_headers(tandem_worker REUSE_FROM common_headers)
