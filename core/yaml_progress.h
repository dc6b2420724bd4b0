#pragma once

#include <string>

namespace tandem {

// Throws as yaml-cpp does, and also for text on which YAML::LoadAll would never return: at a comma
// outside any brackets, version 0.8.0 makes empty documents until the memory runs out.
void ThrowUnlessYamlEnds(const std::string& text);

}  // namespace tandem
