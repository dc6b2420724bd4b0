// Converts a result and its parts to the JSON that docs/commands.md describes.

#pragma once

#include "client/cli/output/message_json.h"
#include "tandem/v1/result.pb.h"

namespace tandem {

Json ToJson(const v1::Result& result);
inline Json ToJson(const v1::Error& error) { return MessageToJson(error); }
inline Json ToJson(const v1::Estimate& estimate) { return MessageToJson(estimate); }
inline Json ToJson(const v1::Warning& warning) { return MessageToJson(warning); }

template <typename List>
Json ToJsonList(const List& list) {
  return ToJsonList(list, [](const auto& item) { return ToJson(item); });
}

}  // namespace tandem
