// Recognizes results whose compiler fell back to eager for all or part of the model.

#pragma once

#include <string_view>

#include "tandem/v1/result.pb.h"

namespace tandem {

// Each name is the kind of a warning, and also a metric of a Record with the value 1.
inline constexpr std::string_view kRanEager = "ran_eager";
inline constexpr std::string_view kPartlyCompiled = "partly_compiled";

// Says whether the candidate's timed calls ran no compiled code.
bool FellBack(const v1::Result& result);

// Gives a result of tandem 0.4, and its cases, a `fallback` in place of the speedup. That version
// kept the speedup of a job that fell back, and only warned.
void MarkOldFallback(v1::Result& result);

}  // namespace tandem
