#pragma once

#include <vector>

#include "tandem/v1/job.pb.h"
#include "tandem/v1/record.pb.h"

namespace tandem {

// The jobs' results as `export` has them: one for each case, and none for a job without a result.
std::vector<v1::Record> RecordsOf(const std::vector<v1::Job>& jobs);

}  // namespace tandem
