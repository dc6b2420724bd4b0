# A project of its own, as libFuzzer needs Clang. It compiles the parsers with sanitizers and takes
# everything else from the libraries in build/. `scripts/check-full fuzz` builds and runs it.
cmake_minimum_required(VERSION 3.28)
project(tandem_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../../..)

find_package(absl CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(re2 CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(ZLIB REQUIRED)
link_libraries(protobuf::libprotobuf yaml-cpp::yaml-cpp absl::check absl::status_macros)
include_directories(${root})
include_directories(SYSTEM ${root}/build/proto)

# These keep Abseil's hash tables and the names of templates as they are in the prebuilt libraries.
add_compile_options(-DNDEBUG -DNDEBUG_SANITIZER -fclang-abi-compat=17)
add_compile_options(-O1 -gline-tables-only -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS
  -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)
# An object file in build/ holds a whole folder. The instrumented definitions come first, and win.
add_link_options(LINKER:--allow-multiple-definition)

# Makes an object library of the checkout's sources that match the globs.
function(instrument name)
  list(TRANSFORM ARGN PREPEND ${root})
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} OBJECT ${sources})
  if(name STREQUAL text)
    target_precompile_headers(text PRIVATE <algorithm> <filesystem> <map> <set>
      <absl/status/status_macros.h> <absl/status/statusor.h> <absl/strings/str_split.h>
      <tandem/v1/job.pb.h> <tandem/v1/record.pb.h> <tandem/v1/runner.pb.h>)
  else()
    target_precompile_headers(${name} REUSE_FROM text)
  endif()
endfunction()

instrument(text core/text/text.cc core/batch/vocabulary.cc)
instrument(yaml core/batch/yaml_*.cc)
instrument(batch core/batch/batch_*.cc core/batch/file_reference.cc core/batch/matrix.cc)
instrument(expectations core/expectations/*.cc)
instrument(imports core/formats/*.cc)
instrument(runner_messages worker/process/message_socket.cc)
instrument(tensors core/accuracy/*.cc worker/job/output_files.cc)
instrument(vendors worker/device/vendors/amd.cc worker/device/vendors/common.cc
  worker/device/vendors/intel.cc worker/device/vendors/nvidia.cc)

# Makes fuzz_NAME of ../NAME.cc, the object library NAME and any others.
function(fuzzer name)
  add_executable(fuzz_${name} ../${name}.cc)
  target_precompile_headers(fuzz_${name} REUSE_FROM text)
  target_link_libraries(fuzz_${name} PRIVATE ${name} text ${ARGN}
    ${root}/build/worker/libtandem_worker.a ${root}/build/core/libtandem_core.a
    ${root}/build/base/libtandem_rpc.a ${root}/build/base/libtandem_base.a
    ${root}/build/proto/libtandem_services.a ${root}/build/proto/libtandem_messages.a
    gRPC::grpc++ protobuf::libprotobuf absl::random_random re2::re2 yaml-cpp::yaml-cpp
    OpenSSL::Crypto ZLIB::ZLIB)
endfunction()

fuzzer(batch yaml)
fuzzer(expectations imports yaml)
fuzzer(imports)
fuzzer(runner_messages)
fuzzer(tensors)
fuzzer(vendors)
