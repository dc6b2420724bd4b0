#pragma once

#include <string>

#include "nlohmann/json.hpp"

namespace tandem {

using Json = nlohmann::ordered_json;

// What was not measured is null.
inline Json If(bool present, Json value) { return present ? std::move(value) : Json(); }
inline Json Text(const std::string& text) { return If(!text.empty(), text); }

// A whole document, ending in a newline.
inline std::string Dump(const Json& document) {
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tandem
