cmake_minimum_required(VERSION 3.28)
project(tandem VERSION 0.5.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_CXX_FLAGS_RELEASE -O2)
# The prebuilt Abseil does not link without NDEBUG, so every configuration has it.
add_compile_definitions(NDEBUG)
add_link_options(LINKER:--as-needed)

find_package(absl CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(CURL 7.87 REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(re2 CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto SSL)
find_package(ZLIB REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
# Older versions can lose commits when a checkpoint races with a write.
find_package(SQLite3 3.51.3 REQUIRED)
find_path(BOOST_MATH_INCLUDE_DIR boost/math/distributions.hpp REQUIRED)
find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

include(cmake/embed_files.cmake)
include(cmake/sources.cmake)
add_subdirectory(proto)

# Set after proto/, as generated code is not ours to fix.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -Werror)
include_directories(${PROJECT_SOURCE_DIR})
# Without the checkout's path in __FILE__, all clones share ccache's entries.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
include(cmake/precompiled_headers.cmake)

add_subdirectory(base)
add_subdirectory(core)
add_subdirectory(server)
add_subdirectory(worker)
add_subdirectory(client/cli)
add_subdirectory(runner/native)
include(cmake/install.cmake)

enable_testing()
add_subdirectory(tests)

add_executable(load_benchmark EXCLUDE_FROM_ALL benchmarks/load.cc)
target_link_libraries(load_benchmark PRIVATE tandem_rpc absl::flags absl::flags_parse)

add_executable(history_benchmark EXCLUDE_FROM_ALL benchmarks/history_scale.cc)
target_link_libraries(history_benchmark PRIVATE tandem_core tandem_rpc absl::flags absl::flags_parse)
