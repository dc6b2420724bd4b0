// The job results that an updated file of expectations must agree with.

#pragma once

#include <set>
#include <span>
#include <string_view>

#include "core/expectations/judge.h"

namespace tandem::expectations {

struct Observation {
  const v1::Job* job = nullptr;
  // The job failed, and the updated file must expect that failure.
  bool expect_failure = false;
  // The fields for which the file that is being updated is responsible.
  std::set<std::string_view> fields;
};

// Returns whether `file` expects what every observation shows in this field.
bool Agrees(const Expectations& file, std::span<const Observation> observations,
            std::string_view field);

// Returns an expectation that sets only this field, to the value most likely to agree with all the
// observations. At least one observation must include the field.
v1::Expectation BestFit(std::span<const Observation> observations, std::string_view field);

// Returns a round number that is not above `speedup`.
double FloorBelow(double speedup);

}  // namespace tandem::expectations
