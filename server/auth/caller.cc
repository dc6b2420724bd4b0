#include "server/auth/caller.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "core/text/text.h"

namespace tandem {
namespace {

// In the order of Role.
constexpr std::array<const char*, 4> kRoles = {"reader", "submitter", "worker", "admin"};

}  // namespace

absl::StatusOr<Role> ParseRole(std::string_view word) {
  const auto* const found = std::ranges::find(kRoles, absl::AsciiStrToLower(word));
  if (found != kRoles.end()) return static_cast<Role>(found - kRoles.begin());
  return absl::InvalidArgumentError(UnknownWord("role", word, {kRoles.begin(), kRoles.end()}));
}

std::string Word(Role role) { return kRoles.at(static_cast<size_t>(role)); }

bool Grants(Role held, Role needed) {
  return held == needed || held == Role::kAdmin || needed == Role::kAny ||
         (held == Role::kSubmitter && needed == Role::kReader);
}

}  // namespace tandem
