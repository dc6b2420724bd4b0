// What scripts read of a result. docs/commands.md lists the fields.

#pragma once

#include "client/cli/output/json.h"
#include "tandem/v1/result.pb.h"

namespace tandem {

Json ToJson(const v1::Result& result);
Json ToJson(const v1::Error& error);
Json ToJson(const v1::Estimate& estimate);
Json ToJson(const v1::Localization& localization);
Json ToJson(const v1::Warning& warning);
Json ToJson(const v1::ArtifactInfo& artifact);

template <typename List>
Json ToJsonList(const List& list) {
  Json json = Json::array();
  for (const auto& item : list) json.push_back(ToJson(item));
  return json;
}

}  // namespace tandem
