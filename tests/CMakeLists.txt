find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

add_executable(tandem_tests)
tandem_sources(tandem_tests base client core server worker)
target_link_libraries(tandem_tests PRIVATE tandem_cli GTest::gmock_main)
# Optimising tests takes longer than it saves.
target_compile_options(tandem_tests PRIVATE -O0 -Wno-sign-compare)
set_source_files_properties(core/batch_schema_test.cc PROPERTIES
  COMPILE_DEFINITIONS TANDEM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
gtest_discover_tests(tandem_tests DISCOVERY_MODE PRE_TEST)

add_subdirectory(fuzz)

# `scripts/check-full threads` builds with ThreadSanitizer.
add_library(abseil_annotations OBJECT EXCLUDE_FROM_ALL threads/abseil_annotations.cc)
target_link_libraries(abseil_annotations PRIVATE absl::synchronization)
if(CMAKE_CXX_FLAGS MATCHES -fsanitize=thread)
  target_link_libraries(tandem PRIVATE abseil_annotations)
  target_link_libraries(tandem_tests PRIVATE abseil_annotations)
endif()
