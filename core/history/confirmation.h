// What paired reruns have said of an alert.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tandem/v1/history.pb.h"

namespace tandem {

// Values of Change.confirmation.
inline constexpr std::string_view kConfirmed = "confirmed";
inline constexpr std::string_view kConfirming = "confirming";
inline constexpr std::string_view kNotReproduced = "not_reproduced";
inline constexpr std::string_view kUnconfirmed = "unconfirmed";

// How much longer a call takes after it, as a fraction. Absent unless it is a slowdown.
std::optional<double> SlowdownOf(const v1::Change& change);

// "12.0% slower" for a change of the candidate's time, and "+12.0%" for any other.
std::string FormatSize(const v1::Change& change);

// Whether running its two commits side by side would show it, if it is real.
bool PairedRunCanConfirm(const v1::Change& change);

// Sets the alert's confirmation and search from those of its changes.
void SummarizeFollowUps(v1::Alert& alert);

}  // namespace tandem
