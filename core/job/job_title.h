#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// Returns a short title, such as "timm/resnet18 inductor float32".
inline std::string TitleOf(const v1::JobSpec& spec) {
  return absl::StrCat(spec.model(), " ", spec.candidate().backend().name(),
                      spec.dtype().empty() ? "" : " ", spec.dtype(),
                      spec.mode() == "inference" ? "" : " " + spec.mode());
}

}  // namespace tandem
