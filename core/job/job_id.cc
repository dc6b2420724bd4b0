#include "core/job/job_id.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/text/text.h"

namespace tandem {

absl::StatusOr<JobId> JobId::Parse(std::string_view text) {
  const size_t dash = text.rfind('-');
  JobId id{.batch = std::string(text.substr(0, dash))};
  if (dash == std::string_view::npos || !absl::SimpleAtoi(text.substr(dash + 1), &id.position)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", Printable(text), "' is not a job id, which is a batch id, a dash and a number"));
  }
  return id;
}

std::string JobId::ToString() const { return absl::StrCat(batch, "-", position); }

}  // namespace tandem
