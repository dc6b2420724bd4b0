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

// An error with a kind from the protocol, and a message that is shown to the user as it is.
class Failure : public std::runtime_error {
 public:
  Failure(const char* kind, const std::string& message)
      : std::runtime_error(message), kind_(kind) {}

  // Prefixes the message of `cause` with `context`, and keeps the kind of `cause`.
  Failure(const std::string& context, const std::exception& cause);

  const char* kind() const { return kind_; }

 private:
  const char* kind_;
};

// Returns the error's message without LibTorch's backtrace.
std::string MessageOf(const std::exception& error);

// Returns a Failure message. `allocation_failed` means that a GPU allocation just failed.
Json ToFailure(const std::exception& error, bool allocation_failed);

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_FAILURE_H_
