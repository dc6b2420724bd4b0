#include "worker/job/sweep.h"

#include <algorithm>
#include <list>
#include <map>
#include <span>

#include "absl/status/status_macros.h"
#include "absl/strings/str_format.h"
#include "core/batch/vocabulary.h"
#include "worker/job/case_run.h"
#include "worker/job/job_error.h"

namespace tandem {
namespace {

// A case holds files open until it is done, which takes several pairs.
constexpr size_t kCasesAtOnce = 32;

// Returns whether this failure ends the sweep: other shapes would fail too, or the batch says so.
bool EndsSweep(const absl::Status& status, const v1::JobSpec& spec, bool a_shape_has_run) {
  const v1::Error error = ErrorOf(status);
  switch (error.kind()) {
    case v1::ERROR_KIND_ACCURACY:
      return spec.exit_on_accuracy_failure();
    case v1::ERROR_KIND_UNSUPPORTED:
      return error.phase() != "load" && !a_shape_has_run;
    case v1::ERROR_KIND_EXCEPTION:
    case v1::ERROR_KIND_CRASH:
    case v1::ERROR_KIND_OUT_OF_MEMORY:
      return MayBeContention(status);
    default:
      return true;
  }
}

absl::Status RunCases(const CaseContext& context, std::span<v1::Result* const> results,
                      bool& a_shape_has_run) {
  JobWorkspace& workspace = context.workspace;
  std::list<std::pair<CaseRun, v1::Result*>> open;
  for (v1::Result* result : results) {
    open.emplace_back(std::piecewise_construct,
                      std::forward_as_tuple(context, result->shape(), *result), std::tuple(result));
  }
  while (!open.empty()) {
    for (auto entry = open.begin(); entry != open.end();) {
      auto& [run, result] = *entry;
      const absl::Status status = run.Advance();
      a_shape_has_run |= status.ok();
      if (status.ok() && !run.done()) {
        ++entry;
        continue;
      }
      SetOutcome(status, *result);
      if (!status.ok() && EndsSweep(status, context.spec, a_shape_has_run)) return status;
      // A failure may have left the subjects in a bad state.
      if (!status.ok()) workspace.ReleaseSubjects();
      RemoveTree(workspace.files().FolderOfShape(result->shape()));
      entry = open.erase(entry);
    }
    if (!open.empty()) workspace.ReleaseSubjects();
  }
  return absl::OkStatus();
}

void SummarizeWarnings(v1::Result& summary) {
  std::map<std::string, std::vector<std::string>> by_kind;
  for (const v1::Result& one : summary.cases()) {
    if (one.status() == v1::JOB_STATUS_SKIPPED) {
      by_kind["shape_skipped"].push_back(absl::StrCat(one.shape(), ": ", one.error().message()));
    }
    for (const v1::Warning& warning : one.warnings()) {
      by_kind[warning.kind()].push_back(absl::StrCat(one.shape(), ": ", warning.message()));
    }
  }
  for (const auto& [kind, messages] : by_kind) {
    *summary.add_warnings() =
        MakeWarning(kind, absl::StrFormat("in %d of %d shapes, such as %s", messages.size(),
                                          summary.cases_size(), messages[0]));
  }
}

void SummarizeCases(const v1::Peak& peak, v1::Result& summary) {
  // The order is from best to worst.
  constexpr std::array kVerdicts = {v1::VERDICT_SKIPPED, v1::VERDICT_PASS, v1::VERDICT_UNVERIFIABLE,
                                    v1::VERDICT_FAIL};
  const auto rank = [&](const v1::Result& result) {
    return std::ranges::find(kVerdicts, result.accuracy().verdict()) - kVerdicts.begin();
  };
  summary.mutable_accuracy()->set_verdict(v1::VERDICT_SKIPPED);
  std::vector<v1::Estimate> speedups;
  for (v1::Result& one : *summary.mutable_cases()) {
    summary.mutable_conditions()->insert(one.conditions().begin(), one.conditions().end());
    one.clear_conditions();
    if (rank(one) > rank(summary)) *summary.mutable_accuracy() = one.accuracy();
    if (one.has_speedup() && one.accuracy().verdict() != v1::VERDICT_UNVERIFIABLE) {
      speedups.push_back(one.speedup());
    }
    if (summary.fallback().empty() && !one.fallback().empty()) {
      summary.set_fallback(absl::StrCat("at ", one.shape(), ": ", one.fallback()));
    }
    if (one.has_timing()) summary.mutable_timing()->set_method(one.timing().method());
    if (one.has_compile_seconds()) {
      summary.set_compile_seconds(summary.compile_seconds() + one.compile_seconds());
    }
  }
  // If a shape failed or fell back, a mean of the other shapes would flatter the backend.
  const bool incomplete = std::ranges::any_of(summary.cases(), [](const v1::Result& one) {
    return one.status() == v1::JOB_STATUS_FAILED || (!one.fallback().empty() && !one.has_speedup());
  });
  if (!speedups.empty() && !incomplete) *summary.mutable_speedup() = GeometricMean(speedups);
  if (peak.ByteSizeLong() > 0) *summary.mutable_peak() = peak;
  SummarizeWarnings(summary);
}

absl::Status OutcomeOf(const v1::Result& summary) {
  const auto first_with = [&](v1::JobStatus status) {
    return std::ranges::find(summary.cases(), status, &v1::Result::status);
  };
  auto first_failed = first_with(v1::JOB_STATUS_FAILED);
  if (first_failed == summary.cases().end()) {
    if (first_with(v1::JOB_STATUS_OK) != summary.cases().end()) return absl::OkStatus();
    return JobError(summary.cases(0).error());
  }
  v1::Error error = first_failed->error();
  error.set_message(absl::StrCat("at ", first_failed->shape(), ": ", error.message()));
  return JobError(error);
}

}  // namespace

absl::Status RunSweep(const CaseContext& context, v1::Result& summary) {
  if (!context.sequential) context.workspace.KeepSubjects();
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> shapes, context.workspace.ListShapes());
  if (shapes.empty()) return absl::InternalError("the runner listed no shapes");
  std::vector<v1::Result*> results;
  for (const std::string& shape : shapes) {
    results.push_back(summary.add_cases());
    results.back()->set_shape(shape);
  }
  absl::Status status;
  bool a_shape_has_run = false;
  for (size_t next = 0; status.ok() && next < results.size(); next += kCasesAtOnce) {
    status = RunCases(
        context, std::span(results).subspan(next, std::min(kCasesAtOnce, results.size() - next)),
        a_shape_has_run);
  }
  context.workspace.ReleaseSubjects();
  if (absl::IsCancelled(status) || MayBeContention(status)) return status;
  for (v1::Result* result : results) {
    if (result->status() != v1::JOB_STATUS_UNSPECIFIED) continue;
    SetOutcome(JobError(v1::ERROR_KIND_UNSUPPORTED, "the sweep ended before this shape"), *result);
  }
  SummarizeCases(context.peak, summary);
  status = OutcomeOf(summary);
  // If no shape ran, the job's error is enough, so drop the cases.
  if (ErrorOf(status).kind() == v1::ERROR_KIND_UNSUPPORTED) summary.Clear();
  return status;
}

}  // namespace tandem
