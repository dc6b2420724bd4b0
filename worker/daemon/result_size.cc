#include "worker/daemon/result_size.h"

#include "absl/strings/str_format.h"
#include "core/batch/vocabulary.h"

namespace tandem {

void FitInto(size_t max_bytes, v1::FinishAttemptRequest& finished) {
  const auto fits = [&] { return finished.ByteSizeLong() <= max_bytes; };
  const auto warn = [&](std::string_view kind, std::string_view what) {
    if (!finished.has_result()) return;
    *finished.mutable_result()->add_warnings() = MakeWarning(
        kind, absl::StrFormat("the %s did not fit in a message of %d bytes", what, max_bytes));
  };
  if (!fits() && !finished.artifacts().empty()) {
    finished.clear_artifacts();
    finished.mutable_result()->clear_artifacts();
    warn("artifacts_dropped", "artifacts");
  }
  if (!fits() && !finished.output().samples().empty()) {
    finished.mutable_output()->clear_samples();
    warn("samples_dropped", "last raw samples");
  }
  if (fits()) return;
  // Not an infrastructure fault, as it would be as large on any other worker.
  *finished.mutable_result() = ResultOfError(
      v1::ERROR_KIND_EXCEPTION,
      absl::StrFormat("the result takes %d bytes, and a message holds %d; split the job",
                      finished.ByteSizeLong(), max_bytes));
}

}  // namespace tandem
