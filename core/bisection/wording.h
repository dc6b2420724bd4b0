// A search in words.

#pragma once

#include <string>
#include <string_view>

#include "core/bisection/decision.h"

namespace tandem::bisection {

// Begins the activity of a step that no worker can take.
inline constexpr std::string_view kWaiting = "waiting: ";

// All of a bisection that follows from these two.
v1::Bisection Describe(const v1::BisectionPlan& plan, const Decision& decision);

// "exception: ValueError: too big", in one line.
std::string FormatError(const v1::Error& error);

// What a commit did that gave no answer: "does not build (job a-1): ...".
std::string Trouble(const v1::BisectionStep& step);

}  // namespace tandem::bisection
