# Precompiles the headers that take two thirds of a typical file's compile time. Sources must still
# include what they use: clang-tidy runs without precompiled headers and fails a missing #include.

set(common_headers
  <algorithm> <filesystem> <functional> <map> <set> <stop_token> <thread>
  <absl/log/log.h> <absl/random/random.h> <absl/status/status_macros.h> <absl/status/statusor.h>
  <absl/strings/str_format.h> <absl/strings/str_join.h> <absl/strings/str_split.h>
  <google/protobuf/util/time_util.h>
  <tandem/v1/client.pb.h> <tandem/v1/runner.pb.h> <tandem/v1/worker.pb.h>)

# Makes a set of headers for target_precompile_headers(... REUSE_FROM name).
function(tandem_precompile name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cc CONTENT "")
  add_library(${name} OBJECT ${PROJECT_BINARY_DIR}/empty.cc)
  target_link_libraries(${name} PRIVATE tandem_services)
  target_precompile_headers(${name} PRIVATE ${common_headers} ${ARGN})
endfunction()

# ccache needs this to see which precompiled header a file used.
add_compile_options(-fpch-preprocess)
tandem_precompile(common_headers)
