// Turns exceptions into the protocol's Failure.
#ifndef TANDEM_RUNNER_NATIVE_FAILURE_H_
#define TANDEM_RUNNER_NATIVE_FAILURE_H_

#include <exception>
#include <stdexcept>
#include <string>

#include "runner/native/json.h"

namespace tandem::native {

inline constexpr char kException[] = "ERROR_KIND_EXCEPTION";
inline constexpr char kInfra[] = "ERROR_KIND_INFRA";
inline constexpr char kUnsupported[] = "ERROR_KIND_UNSUPPORTED";

// A failure whose message says it all.
class Failure : public std::runtime_error {
 public:
  Failure(const char* kind, const std::string& message)
      : std::runtime_error(message), kind_(kind) {}

  // `cause`, after a few words on what was being done. Running out of memory keeps its kind.
  Failure(const std::string& context, const std::exception& cause);

  const char* kind() const { return kind_; }

 private:
  const char* kind_;
};

// Without LibTorch's backtrace.
std::string MessageOf(const std::exception& error);

// `allocation_failed` says that the GPU's allocator has just run out of memory.
Json ToFailure(const std::exception& error, bool allocation_failed);

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_FAILURE_H_
