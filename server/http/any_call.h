#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/message.h"
#include "grpcpp/client_context.h"
#include "grpcpp/completion_queue.h"
#include "grpcpp/generic/generic_stub.h"
#include "server/http/upstream.h"

namespace tandem::http {

// A gRPC call of a method that is known only by its descriptor. It sends one message.
class AnyCall {
 public:
  AnyCall(const Upstream& upstream, std::string_view authorization,
          const google::protobuf::MethodDescriptor& method,
          const google::protobuf::Message& request, const std::stop_token& stop);
  AnyCall(const AnyCall&) = delete;
  AnyCall& operator=(const AnyCall&) = delete;
  // Cancels it, if it has not ended.
  ~AnyCall();

  // Waits for the next reply. False once the call has ended well; call it no more after that.
  absl::StatusOr<bool> Read(google::protobuf::Message& reply);

  // For a method that has just one.
  absl::Status ReadOnlyReply(google::protobuf::Message& reply);

 private:
  // For the one operation that is under way. Returns whether it succeeded.
  bool Wait();
  absl::Status Finish();

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  bool started_ = false;
  bool finished_ = false;
};

}  // namespace tandem::http
