// What scripts read. docs/commands.md lists the fields; one that was not measured is null.

#pragma once

#include <string>
#include <vector>

#include "nlohmann/json.hpp"
#include "tandem/v1/client.pb.h"

namespace tandem {

using Json = nlohmann::ordered_json;

Json ToJson(const v1::Job& job);
Json ToJson(const std::vector<v1::Job>& jobs);
Json ToJson(const v1::WorkerStatus& status);

// A whole document, ending in a newline.
std::string Dump(const Json& document);

}  // namespace tandem
