#include "runner/native/failure.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace tandem::native {
namespace {

constexpr size_t kMaxMessageBytes = 4000;
// TorchScript and AOTInductor pass on only the text of an error, not its type.
constexpr std::array<std::string_view, 5> kOutOfMemoryTexts = {
    "DefaultCPUAllocator: can't allocate memory", "DefaultCPUAllocator: not enough memory",
    "std::bad_alloc", " out of memory", "_STATUS_ALLOC_FAILED"};

const char* KindOf(const std::exception& error) {
  if (const auto* failure = dynamic_cast<const Failure*>(&error)) return failure->kind();
  const std::string message = MessageOf(error);
  const bool out_of_memory = dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
                             std::ranges::any_of(kOutOfMemoryTexts, [&](std::string_view text) {
                               return message.find(text) != std::string::npos;
                             });
  return out_of_memory ? "ERROR_KIND_OUT_OF_MEMORY" : kException;
}

}  // namespace

Failure::Failure(const std::string& context, const std::exception& cause)
    : Failure(KindOf(cause), context + ": " + MessageOf(cause)) {}

std::string MessageOf(const std::exception& error) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  return from_torch != nullptr ? from_torch->what_without_backtrace() : error.what();
}

Json ToFailure(const std::exception& error) {
  std::string message = MessageOf(error);
  const bool device_busy = message.find("busy or unavailable") != std::string::npos;
  if (message.size() > kMaxMessageBytes) message.replace(kMaxMessageBytes, message.size(), "...");
  return {{"kind", KindOf(error)}, {"message", message}, {"device_busy", device_busy}};
}

}  // namespace tandem::native
