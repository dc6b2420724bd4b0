#include "core/on_call/words.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace tandem {

std::string InWords(const v1::Override::Match& match) {
  std::string words;
  for (const auto& [field, glob] : {std::pair{"model", &match.model()},
                                    {"backend", &match.backend()},
                                    {"dtype", &match.dtype()},
                                    {"mode", &match.mode()},
                                    {"device", &match.device()}}) {
    if (!glob->empty()) absl::StrAppend(&words, words.empty() ? "" : ", ", field, " ", *glob);
  }
  return words;
}

}  // namespace tandem
