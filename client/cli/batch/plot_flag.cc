#include "client/cli/batch/plot_flag.h"

#include "absl/strings/match.h"
#include "base/files.h"
#include "client/cli/batch/plot.h"
#include "client/cli/output/output.h"

namespace tandem {

void PlotFlag::AddTo(CLI::App& parser) {
  option_ = parser
                .add_option("--visualize", file_,
                            "Plot the curves of operators and kernels. Default: BATCH_ID.svg")
                ->type_name("[FILE]")
                ->expected(0, 1)
                // Or it would overwrite a batch file that followed it.
                ->check([](const std::string& file) {
                  return file.empty() || absl::EndsWithIgnoreCase(file, ".svg")
                             ? ""
                             : "the file's name must end in .svg";
                });
}

absl::Status PlotFlag::Write(const std::vector<v1::Job>& jobs) const {
  if (option_ == nullptr || option_->count() == 0) return absl::OkStatus();
  const std::vector<Chart> charts = MakeCharts(jobs);
  if (charts.empty()) {
    Say("--visualize: no operator or kernel was timed, so there is nothing to plot");
    return absl::OkStatus();
  }
  const std::string file = file_.empty() ? jobs.front().batch_id() + ".svg" : file_;
  std::error_code ignored;
  const absl::Status written = WriteFileDurably(fs::absolute(file, ignored), Plot(charts));
  if (written.ok()) Say("the plot is in " + file);
  return written;
}

}  // namespace tandem
