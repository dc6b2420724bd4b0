// Converts jobs and workers to the JSON that docs/commands.md describes. Unmeasured fields are
// null.

#pragma once

#include <string>
#include <vector>

#include "client/cli/output/json.h"
#include "tandem/v1/client.pb.h"

namespace tandem {

Json ToJson(const v1::Job& job);
Json ToJson(const std::vector<v1::Job>& jobs);
Json ToJson(const v1::WorkerStatus& status);

}  // namespace tandem
