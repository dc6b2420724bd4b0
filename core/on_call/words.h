#pragma once

#include <string>

#include "tandem/v1/batch.pb.h"

namespace tandem {

// "model timm/*, dtype float16".
std::string InWords(const v1::Override::Match& match);

}  // namespace tandem
