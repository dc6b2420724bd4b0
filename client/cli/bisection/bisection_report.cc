#include "client/cli/bisection/bisection_report.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/cli/batch/report.h"
#include "client/cli/history/series_text.h"
#include "client/cli/job/result_json.h"
#include "client/cli/output/table.h"
#include "core/batch/vocabulary.h"
#include "core/bisection/wording.h"
#include "core/text/display.h"
#include "core/text/text.h"
#include "core/timing/slowdown.h"

namespace tandem {
namespace {

Json ErrorJson(const v1::Error& error) {
  return {{"kind", Word(error.kind())}, {"message", error.message()}};
}

Json StepJson(const v1::BisectionStep& step) {
  return {{"role", Word(step.role())},
          {"base", Text(step.base())},
          {"head", step.head()},
          {"job_id", step.job_id()},
          {"model", step.model()},
          {"outcome", Word(step.outcome())},
          {"slowdown_percent", If(step.has_slowdown_percent(), ToJson(step.slowdown_percent()))},
          {"error", If(step.has_error(), ErrorJson(step.error()))},
          {"base_failed", step.base_failed()}};
}

std::string ResultOf(const v1::BisectionStep& step, v1::Symptom symptom) {
  const bool seeks_failure = symptom == v1::SYMPTOM_CRASH || symptom == v1::SYMPTOM_ACCURACY;
  if (step.has_slowdown_percent() && !seeks_failure) {
    return FormatSlowdown(step.slowdown_percent());
  }
  if (!step.activity().empty()) return step.activity();
  const bool has_kind = step.outcome() == v1::STEP_OUTCOME_CRASHED;
  return absl::StrCat(has_kind ? Word(step.error().kind())
                               : absl::StrReplaceAll(Word(step.outcome()), {{"_", " "}}),
                      step.base_failed() ? " at " + ShortCommit(step.base()) : "");
}

std::string BaseOf(const v1::BisectionStep& step) {
  return step.base().empty() ? "its baseline" : ShortCommit(step.base());
}

std::string StepTable(const v1::Bisection& search) {
  const bool several = std::ranges::any_of(
      search.steps(), [](const v1::BisectionStep& step) { return step.job_index() > 0; });
  Table table({{"to"}, {"model"}, {"place", true}, {"commit"}, {"against"}, {"result"}, {"job"}});
  for (const v1::BisectionStep& step : search.steps()) {
    table.AddRow({Word(step.role()), several ? step.model() : "",
                  absl::StrCat(step.head_position()), ShortCommit(step.head()), BaseOf(step),
                  ResultOf(step, search.symptom()), step.job_id()});
  }
  return table.ToString();
}

std::string Conclusion(const v1::Bisection& search) {
  std::string text = Printable(search.summary()) + "\n";
  if (search.has_culprit()) absl::StrAppend(&text, "  ", FormatCommit(search.culprit()), "\n");
  if (search.has_error() && search.has_first_bad()) {
    absl::StrAppend(&text, "  ", Printable(bisection::FormatError(search.error())), "\n");
  }
  for (const std::string& note : search.notes()) absl::StrAppend(&text, Printable(note), "\n");
  return text;
}

}  // namespace

Json ToJson(const v1::Bisection& search) {
  Json steps = Json::array();
  for (const v1::BisectionStep& step : search.steps()) steps.push_back(StepJson(step));
  const v1::JobSpec& job = search.job();
  return {
      {"bisection_id", search.id()},
      {"state", Word(search.state())},
      {"culprit", Text(search.culprit().id())},
      {"subject", Text(search.culprit().subject())},
      {"summary", search.summary()},
      {"notes", search.notes()},
      {"symptom", If(search.symptom() != v1::SYMPTOM_UNSPECIFIED, Word(search.symptom()))},
      {"model", Text(job.model())},
      {"backend", Text(job.candidate().backend().name())},
      {"dtype", Text(job.dtype())},
      {"mode", Text(job.mode())},
      {"good", search.good().id()},
      {"bad", search.bad().id()},
      {"commits", search.commit_count()},
      {"range", If(search.has_first_bad(), {{"last_good", search.last_good().id()},
                                            {"first_bad", search.first_bad().id()},
                                            {"commits", search.commits_left()}})},
      {"slowdown_percent", If(search.has_slowdown_percent(), ToJson(search.slowdown_percent()))},
      {"total_slowdown_percent",
       If(search.has_total_slowdown_percent(), ToJson(search.total_slowdown_percent()))},
      {"error", If(search.has_error(), ErrorJson(search.error()))},
      {"failures", If(search.runs() > 0, search.failures())},
      {"runs", If(search.runs() > 0, search.runs())},
      {"alert_commit", Text(search.alert_commit())},
      {"started_by", search.started_by()},
      {"start_time", FormatMoment(search.start_time())},
      {"end_time", If(search.has_end_time(), FormatMoment(search.end_time()))},
      {"steps", steps}};
}

std::string BisectionReport(const v1::Bisection& search) {
  const std::string heading = absl::StrCat(
      "bisection ", search.id(), ": ", Counted(search.commit_count(), "commit"), " after ",
      ShortCommit(search.good().id()), " up to ", ShortCommit(search.bad().id()));
  return Paragraphs({Printable(heading) + "\n", StepTable(search), Conclusion(search)});
}

std::string BisectionList(const std::vector<v1::Bisection>& searches) {
  if (searches.empty()) return "No bisections.\n";
  Table table({{"id"}, {"started"}, {"by"}, {"model"}, {"runs", true}, {"state"}, {"summary"}});
  for (const v1::Bisection& search : searches) {
    table.AddRow({search.id(), FormatMoment(search.start_time()), search.started_by(),
                  search.job().model(), absl::StrCat(search.steps_size()), Word(search.state()),
                  search.summary()});
  }
  return table.ToString();
}

std::string StepLine(const v1::BisectionStep& step, v1::Symptom symptom) {
  return absl::StrCat(step.model(), " at ", ShortCommit(step.head()), " against ", BaseOf(step),
                      ": ", ResultOf(step, symptom));
}

}  // namespace tandem
