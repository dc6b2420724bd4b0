#pragma once

#include <string>

namespace tandem {

// Throws as yaml-cpp does, for two mistakes that YAML::LoadAll of version 0.8.0 misses. At a comma
// outside any brackets it makes empty documents until the memory runs out, and a quote that is
// never closed takes in the rest of a text that ends with a line break.
void ThrowUnlessYamlEnds(const std::string& text);

}  // namespace tandem
