#pragma once

#include <atomic>
#include <stop_token>
#include <string>
#include <string_view>

#include "server/http/message.h"
#include "server/http/upstream.h"

namespace tandem::http {

// Each holds a thread for as long as it is open.
inline constexpr int kMaxStreams = 64;

// Turns JSON into calls of any service but the workers', by their descriptors. Thread-safe.
class Api {
 public:
  explicit Api(Upstream upstream) : upstream_(std::move(upstream)) {}

  absl::Status Authorize(const Request& request) const;

  // `name` is SERVICE/METHOD. A streamed response must not outlive this.
  Response Call(const Request& request, std::string_view name, std::string_view body);

  // One of a job's artifacts, as a file to save.
  Response Download(const Request& request, std::string_view job_id, std::string_view name) const;

  // Ends every call, now and later.
  void Stop() { stop_.request_stop(); }

 private:
  Upstream upstream_;
  std::stop_source stop_;
  std::atomic<int> streams_ = 0;
};

}  // namespace tandem::http
