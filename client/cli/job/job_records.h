// Converts jobs to the records that the export formats write.

#pragma once

#include <vector>

#include "tandem/v1/job.pb.h"
#include "tandem/v1/record.pb.h"

namespace tandem {

// Returns a record for each result, or for each case of a sweep. A job without a result has none.
std::vector<v1::Record> RecordsOf(const std::vector<v1::Job>& jobs);

}  // namespace tandem
