// What a file that is being updated must come to say of a job.

#pragma once

#include <set>
#include <span>
#include <string_view>

#include "core/expectations/judge.h"

namespace tandem::expectations {

struct Observation {
  const v1::Job* job = nullptr;
  // It failed, and that is to become or to stay expected.
  bool to_fail = false;
  // Those that this file answers for.
  std::set<std::string_view> fields;
};

bool Agree(const Expectations& file, std::span<const Observation> seen, std::string_view field);

// Sets only this field, to the value with the best chance of agreeing with them all. At least one
// of them must answer for it.
v1::Expectation Fitting(std::span<const Observation> seen, std::string_view field);

// A round number that is not above `speedup`.
double FloorBelow(double speedup);

}  // namespace tandem::expectations
