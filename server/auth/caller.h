#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tandem {

// An admin may do everything, and a submitter all that a reader may. kAny is what a call asks for
// if every role may make it.
enum class Role { kReader, kSubmitter, kWorker, kAdmin, kAny };

absl::StatusOr<Role> ParseRole(std::string_view word);
std::string Word(Role role);
bool Grants(Role held, Role needed);

// Who makes a call.
struct Caller {
  std::string name;
  Role role = Role::kAdmin;
  // A token vouches for the name.
  bool verified = false;
};

// The actor of what the coordinator does by itself.
inline constexpr const char* kCoordinatorActor = "tandem";

}  // namespace tandem
