// A job's failure travels up through the worker as a Status that carries its v1::Error. CANCELLED
// means that the attempt was told to stop, and any other bare Status is the service's own fault.

#pragma once

#include "absl/status/status.h"
#include "tandem/v1/result.pb.h"

namespace tandem {

absl::Status JobError(const v1::Error& error);
absl::Status JobError(v1::ErrorKind kind, std::string_view message);

v1::Error ErrorOf(const absl::Status& status);

// Returns whether the model raised or lacks support for a request. Its subject is still alive.
bool IsRefusal(const absl::Status& status);
bool IsOutOfMemory(const absl::Status& status);

// Marks a failure that may have happened only because another subject shared the device.
absl::Status MarkAsContention(absl::Status status);
bool MayBeContention(const absl::Status& status);

}  // namespace tandem
