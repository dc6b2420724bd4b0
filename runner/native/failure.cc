#include "runner/native/failure.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace tandem::native {
namespace {

constexpr size_t kMaxMessageBytes = 4000;
// TorchScript and AOTInductor pass on only the text of an error, not its type. errors.py has the
// same list.
constexpr std::array kOutOfMemoryTexts = {"DefaultCPUAllocator: can't allocate memory",
                                          "DefaultCPUAllocator: not enough memory",
                                          "std::bad_alloc",
                                          ": out of memory",
                                          "CUDA out of memory",
                                          "HIP out of memory",
                                          "XPU out of memory",
                                          "_ERROR_OUT_OF_MEMORY",
                                          "_ALLOC_FAILED",
                                          "_ALLOCATION_FAILED",
                                          "miopenStatusAllocFailed",
                                          "rocblas_status_memory_error",
                                          "_ERROR_OUT_OF_DEVICE_MEMORY",
                                          "_ERROR_OUT_OF_HOST_MEMORY",
                                          "_ERROR_OUT_OF_RESOURCES"};
// Code from AOTInductor reports every error with this text, and gives no cause.
constexpr char kAotiErrorText[] = "API call failed at";
constexpr char kOutOfMemory[] = "ERROR_KIND_OUT_OF_MEMORY";

const char* KindOf(const std::exception& error) {
  if (const auto* failure = dynamic_cast<const Failure*>(&error)) return failure->kind();
  const std::string message = MessageOf(error);
  const bool out_of_memory = dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
                             std::ranges::any_of(kOutOfMemoryTexts, [&](std::string_view text) {
                               return message.find(text) != std::string::npos;
                             });
  return out_of_memory ? kOutOfMemory : kException;
}

}  // namespace

Failure::Failure(const std::string& context, const std::exception& cause)
    : Failure(KindOf(cause), context + ": " + MessageOf(cause)) {}

std::string MessageOf(const std::exception& error) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  return from_torch != nullptr ? from_torch->what_without_backtrace() : error.what();
}

Json ToFailure(const std::exception& error, bool allocation_failed) {
  std::string message = MessageOf(error);
  const bool device_busy = message.find("busy or unavailable") != std::string::npos;
  const bool unexplained = message.find(kAotiErrorText) != std::string::npos;
  const char* kind = allocation_failed && unexplained ? kOutOfMemory : KindOf(error);
  if (message.size() > kMaxMessageBytes) message.replace(kMaxMessageBytes, message.size(), "...");
  return {{"kind", kind}, {"message", message}, {"device_busy", device_busy}};
}

}  // namespace tandem::native
