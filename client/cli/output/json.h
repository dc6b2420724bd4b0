// Builds and prints the JSON of `--json`.

#pragma once

#include <string>

#include "nlohmann/json.hpp"

namespace tandem {

using Json = nlohmann::ordered_json;

// Each returns null for a value that is absent or empty.
inline Json If(bool present, Json value) { return present ? std::move(value) : Json(); }
inline Json Text(const std::string& text) { return If(!text.empty(), text); }

// Returns an array with `convert(item)` for each item.
template <typename List, typename Convert>
Json ToJsonList(const List& items, const Convert& convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

// Returns the text of a whole document, ending in a newline.
inline std::string Dump(const Json& document) {
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tandem
