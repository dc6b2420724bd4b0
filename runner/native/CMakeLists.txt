# Builds alone, against any LibTorch from 2.8, or as a part of tandem. See docs/native.md.
cmake_minimum_required(VERSION 3.22)
project(tandem_native LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_STANDARD_REQUIRED ON)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  find_package(Torch 2.8 REQUIRED)
  find_package(nlohmann_json CONFIG REQUIRED)
else()
  find_package(Torch 2.8 QUIET)
  if(NOT Torch_FOUND)
    message(STATUS "There is no LibTorch, so tandem-native will not be built")
    return()
  endif()
endif()
get_filename_component(checkout ${PROJECT_SOURCE_DIR}/../.. ABSOLUTE)

set(sources
  aoti_program.cc arguments.cc channel.cc device.cc failure.cc fixture.cc inputs.cc inspection.cc
  jit_program.cc new_inputs.cc operator_program.cc outputs.cc signals.cc sketches.cc snapshot.cc
  subject.cc summaries.cc timing.cc)
add_library(tandem_native OBJECT ${sources})
target_include_directories(tandem_native PUBLIC ${checkout})
target_link_libraries(tandem_native PUBLIC ${TORCH_LIBRARIES} nlohmann_json::nlohmann_json)
# Compile all files as one unit, because the libraries' templates take most of the time.
set_target_properties(tandem_native PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

add_executable(tandem-native main.cc)
target_link_libraries(tandem-native PRIVATE tandem_native ${CMAKE_DL_LIBS})
# Resolve symbols on loading, so that a mismatched LibTorch fails at the start, not during a job.
target_link_options(tandem-native PRIVATE LINKER:-z,now)
# The program works with only one PyTorch, so tandem's own install has the sources instead.
if(PROJECT_IS_TOP_LEVEL)
  set_target_properties(tandem-native PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS tandem-native)
endif()
if(TARGET tandem)
  add_dependencies(tandem tandem-native)
endif()

add_executable(native_overhead EXCLUDE_FROM_ALL ${checkout}/benchmarks/native_overhead.cc)
target_link_libraries(native_overhead PRIVATE tandem_native)
