set(folder ${CMAKE_CURRENT_SOURCE_DIR}/tandem/v1)
set(services
  ${folder}/admin.proto
  ${folder}/automation.proto
  ${folder}/bisect.proto
  ${folder}/client.proto
  ${folder}/dashboard.proto
  ${folder}/gate.proto
  ${folder}/history.proto
  ${folder}/on_call.proto
  ${folder}/source.proto
  ${folder}/worker.proto
)

add_library(tandem_messages
  ${folder}/batch.proto ${folder}/job.proto ${folder}/result.proto ${folder}/runner.proto
  ${folder}/expectation.proto ${folder}/notice.proto ${folder}/record.proto ${services})
protobuf_generate(TARGET tandem_messages IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR}
  OUT_VAR message_sources)
target_include_directories(tandem_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(tandem_messages PUBLIC protobuf::libprotobuf)

add_library(tandem_services ${services})
protobuf_generate(TARGET tandem_services IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR}
  LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
  PLUGIN "protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>"
  OUT_VAR service_sources)
target_link_libraries(tandem_services PUBLIC tandem_messages gRPC::grpc++)

add_library(tandem_health_descriptor grpc/health/v1/health.proto)
protobuf_generate(TARGET tandem_health_descriptor IMPORT_DIRS ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tandem_health_descriptor PUBLIC tandem_messages)

# For linters, which need the headers and nothing compiled.
add_custom_target(tandem_generated DEPENDS ${message_sources} ${service_sources})
