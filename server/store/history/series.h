#pragma once

#include <cstdint>
#include <string_view>

#include "server/store/database/sqlite.h"
#include "tandem/v1/job.pb.h"

namespace tandem::store {

// The series of one of the job's results. `method` is as in Series. The series is then due to be
// examined for changes.
absl::StatusOr<int64_t> UpsertSeries(Database& database, const v1::Job& job,
                                     const v1::Result& result, std::string_view method);

}  // namespace tandem::store
