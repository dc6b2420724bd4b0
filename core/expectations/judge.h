// Compares `job.result()` with what is expected of the job.

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tandem/v1/expectation.pb.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

using Expectations = google::protobuf::RepeatedPtrField<v1::Expectation>;

// Null unless the job failed in a way that is expected. A failure of the service or of a build, or
// a wrong commit, never is.
const v1::Expectation* ExpectedFailure(const Expectations& expectations, const v1::Job& job);

// An unexpected pass, a failure where a pass or another kind is expected, and figures that have
// strayed. A failure of which nothing was said is no deviation. Figures are judged only if the job
// passed, or gave a wrong answer as expected.
std::vector<v1::Deviation> Deviations(const Expectations& expectations, const v1::Job& job);

// In one of Deviation's fields, however the job ended.
std::optional<v1::Deviation> DeviationIn(const Expectations& expectations, const v1::Job& job,
                                         std::string_view field);

}  // namespace tandem
