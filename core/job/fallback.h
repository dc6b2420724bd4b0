// Jobs whose compiler gave up on all of the model, or on a part of it.

#pragma once

#include <string_view>

#include "tandem/v1/result.pb.h"

namespace tandem {

// Each is the kind of a warning, and also a metric of a Record, with the value 1.
inline constexpr std::string_view kRanEager = "ran_eager";
inline constexpr std::string_view kPartlyCompiled = "partly_compiled";

// Whether the candidate's timed calls ran no compiled code.
bool FellBack(const v1::Result& result);

// tandem 0.4 kept the speedup of a job that fell back, and only warned. This gives such a result,
// and its cases, a `fallback` in place of the speedup.
void MarkOldFallback(v1::Result& result);

}  // namespace tandem
