// Compares a job's result with the expectations that cover the job.

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tandem/v1/expectation.pb.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

using Expectations = google::protobuf::RepeatedPtrField<v1::Expectation>;

// Returns the expectation that allows the job's failure, or null. A failure of the service, a
// failed build and a wrong commit are never expected.
const v1::Expectation* ExpectedFailure(const Expectations& expectations, const v1::Job& job);

// Returns each unexpected pass, failure that contradicts an expectation, and figure out of range.
// A failure that no expectation mentions is not a deviation. Figures are checked only if the job
// passed, or gave a wrong answer as expected.
std::vector<v1::Deviation> Deviations(const Expectations& expectations, const v1::Job& job);

// Returns the deviation in one field, however the job ended.
std::optional<v1::Deviation> DeviationIn(const Expectations& expectations, const v1::Job& job,
                                         std::string_view field);

}  // namespace tandem
