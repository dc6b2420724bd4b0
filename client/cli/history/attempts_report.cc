#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/batch/report.h"
#include "client/cli/history/reports.h"
#include "client/cli/history/series_text.h"
#include "client/cli/job/explanation.h"
#include "client/cli/job/job_json.h"
#include "client/cli/job/job_text.h"
#include "client/cli/job/result_json.h"
#include "client/cli/output/table.h"
#include "core/batch/vocabulary.h"
#include "core/formats/dates.h"
#include "core/text/display.h"
#include "core/text/text.h"
#include "core/timing/speedup.h"
#include "core/timing/statistics.h"

namespace tandem {
namespace {

constexpr int64_t kSecond = 1'000'000;

Json AttemptJson(const v1::Attempt& attempt) {
  Json json = {{"number", attempt.number()},
               {"outcome", attempt.outcome()},
               {"counted", attempt.counted()},
               {"invalid_reason", Text(attempt.invalid_reason())},
               {"worker", attempt.worker().name()},
               {"host", attempt.worker().host()},
               {"device_name", attempt.worker().device().name()},
               {"start_time", FormatDate(attempt.start_time())},
               {"end_time", If(attempt.has_end_time(), FormatDate(attempt.end_time()))},
               {"status", If(attempt.has_result(), Word(attempt.result().status()))}};
  json.update(ToJson(attempt.result()));
  json["samples"] = ToJsonList(attempt.samples(), MessageToJson);
  return json;
}

std::string AttemptsTable(const v1::ListAttemptsResponse& job) {
  Table table({{"attempt", true}, {"worker"}, {"started"}, {"took", true}, {"outcome"}, {"note"}});
  for (const v1::Attempt& attempt : job.attempts()) {
    v1::Job then;
    then.set_status(attempt.result().status());
    *then.mutable_result() = attempt.result();
    const std::string& error = attempt.result().error().message();
    const double seconds = static_cast<double>(attempt.end_time() - attempt.start_time()) / kSecond;
    table.AddRow({absl::StrCat(attempt.number()), attempt.worker().name(),
                  FormatTimestamp(attempt.start_time()),
                  attempt.has_end_time() ? FormatSeconds(seconds) : "",
                  attempt.has_result() ? OutcomeOf(then) : attempt.outcome(),
                  attempt.invalid_reason().empty() ? error.substr(0, error.find('\n'))
                                                   : "invalid: " + attempt.invalid_reason()});
  }
  return job.attempts().empty() ? "The job has not been attempted.\n" : table.ToString();
}

std::string FormatMedianAndRange(const v1::PairSamples& pair, Side side) {
  const std::vector<double> seconds = SecondsOf(pair, side);
  if (seconds.empty()) return "";
  return absl::StrFormat("%s (%s to %s)", FormatSeconds(Median(seconds)),
                         FormatSeconds(Quantile(seconds, 0)), FormatSeconds(Quantile(seconds, 1)));
}

std::string SamplesTable(const v1::ListAttemptsResponse& job) {
  Table table({{"attempt", true},
               {"pair", true},
               {"shape"},
               {"rounds", true},
               {"baseline"},
               {"candidate"}});
  bool any = false;
  for (const v1::Attempt& attempt : job.attempts()) {
    for (const v1::PairSamples& pair : attempt.samples()) {
      any = true;
      table.AddRow({absl::StrCat(attempt.number()), absl::StrCat(pair.pair()), pair.shape(),
                    absl::StrCat(SecondsOf(pair, Side::kBaseline).size()),
                    FormatMedianAndRange(pair, Side::kBaseline),
                    FormatMedianAndRange(pair, Side::kCandidate)});
    }
  }
  return any ? "Samples: the median and range of one call\n" + table.ToString() : "";
}

std::string EnvironmentOf(const v1::Result& result) {
  std::string text;
  for (const auto& [name, value] :
       std::map<std::string, std::string>(result.conditions().begin(), result.conditions().end())) {
    absl::StrAppendFormat(&text, "  %-26s %s\n", Printable(name), Printable(value));
  }
  return text.empty() ? "" : "Environment\n" + text;
}

}  // namespace

Json ToJson(const v1::ListAttemptsResponse& job) {
  Json json = ToJson(job.job());
  json["attempt_list"] = ToJsonList(job.attempts(), AttemptJson);
  return json;
}

std::string AttemptsReport(const v1::ListAttemptsResponse& job) {
  const std::string commit = FormatCommit(job.job().commit());
  return Paragraphs({Explain(job.job()),
                     commit.empty() ? "" : absl::StrCat("Commit ", commit, "\n"),
                     AttemptsTable(job), SamplesTable(job), EnvironmentOf(job.job().result())});
}

}  // namespace tandem
