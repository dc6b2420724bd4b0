// Converts Protobuf messages to the command line's JSON by reflection, so that a new field appears
// in `--json` without further code.

#pragma once

#include "client/cli/output/json.h"
#include "google/protobuf/message.h"

namespace tandem {

// Returns an object with a key for every field. An absent field, an empty string and an unspecified
// enum value are null, and any other enum value is its Word. message_json.cc lists the exceptions.
Json MessageToJson(const google::protobuf::Message& message);

}  // namespace tandem
