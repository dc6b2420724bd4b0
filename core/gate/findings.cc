#include "core/gate/findings.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/batch/matrix.h"
#include "core/batch/vocabulary.h"
#include "core/batch/workload_keys.h"
#include "core/expectations/fields.h"
#include "core/expectations/judge.h"
#include "core/gate/equivalence.h"
#include "core/job/job_description.h"
#include "core/scheduling/builds.h"
#include "core/text/display.h"
#include "core/text/text.h"
#include "core/timing/method.h"

namespace tandem::gate {
namespace {

v1::GateOutcome DefaultOutcome(v1::FindingClass kind) {
  switch (kind) {
    case v1::FINDING_CLASS_NEW_FAILURE:
    case v1::FINDING_CLASS_REGRESSION:
    case v1::FINDING_CLASS_UNDETERMINED:
      return v1::GATE_OUTCOME_BLOCKED;
    case v1::FINDING_CLASS_INCONCLUSIVE:
    case v1::FINDING_CLASS_MISSING:
    case v1::FINDING_CLASS_INFRA:
    case v1::FINDING_CLASS_CANCELLED:
      return v1::GATE_OUTCOME_INCOMPLETE;
    default:
      return v1::GATE_OUTCOME_PASSED;
  }
}

bool HasTreesForBoth(const v1::JobSpec& spec, const GateContext& context) {
  return !spec.candidate().tree().empty() && !context.terms.merge_base_tree().empty();
}

v1::Commit CommitOf(const std::string& id, const std::string& tree) {
  v1::Commit commit;
  commit.set_id(id);
  commit.set_tree(tree);
  return commit;
}

// Returns the spec of an evidence run, or nothing if such a run is impossible or would mislead.
std::optional<v1::JobSpec> SpecFor(const JobEvidence& evidence, const GateContext& context,
                                   const v1::Job& run, RunKind run_kind) {
  v1::JobSpec spec = run.spec();
  if (IsSweep(spec) && !run.result().shape().empty()) {
    spec.clear_shapes();
    spec.add_shapes(run.result().shape());
  }
  // Pin the model of device, since a run on another model would not be comparable.
  spec.set_device(DeviceOf(run));
  // Runs are pooled, so short runs let the gate stop as soon as the verdict is clear.
  constexpr double kPrecision = 0.025;
  if (spec.default_precision()) spec.set_precision(std::max(spec.precision(), kPrecision));
  const std::string& base = context.terms.merge_base();
  if (run_kind == RunKind::kRepeat) {
    spec.set_purpose(kConfirmation);
    spec.clear_exit_on_accuracy_failure();
    return spec;
  }
  const bool has_trees = HasTreesForBoth(spec, context);
  const bool can_move =
      spec.build_rule() == v1::BUILD_RULE_NEVER ? has_trees : !spec.candidate().commit().empty();
  if (!can_move || !IsBuildable(base)) return std::nullopt;
  const v1::Commit merge_base = CommitOf(base, context.terms.merge_base_tree());
  if (run_kind == RunKind::kAtMergeBase) {
    if (BatchHasChanged(evidence, context)) return std::nullopt;
    return JobAtCommit(std::move(spec), merge_base, kConfirmation);
  }
  // The change's settings are fair to both sides, but its files on both would hide its slowdown.
  if (evidence.files_changed && !has_trees) return std::nullopt;
  const v1::Commit head = CommitOf(context.commit, spec.candidate().tree());
  return PairedRunOf(std::move(spec), merge_base, head, kConfirmation);
}

// Returns whether the two runs' figures of this field can be compared.
bool MeasuredAlike(const v1::Job& run, const v1::Job& other, std::string_view field) {
  return field == expectations::kGraphBreaks || Method::Of(run) == Method::Of(other);
}

}  // namespace

v1::Finding MakeFinding(const v1::Job& run, v1::FindingClass kind, std::string summary) {
  v1::Finding finding;
  finding.set_finding_class(kind);
  finding.set_outcome(DefaultOutcome(kind));
  finding.set_job_id(run.id());
  finding.set_model(run.spec().model());
  finding.set_backend(run.spec().candidate().backend().name());
  finding.set_dtype(run.spec().dtype());
  finding.set_mode(run.spec().mode());
  finding.set_device(DeviceOf(run));
  finding.set_quantize(run.spec().candidate().quantize());
  finding.set_optimizer(DescribeOptimizer(run.spec().candidate()));
  finding.set_shape(run.result().shape());
  finding.set_summary(std::move(summary));
  return finding;
}

std::string NameOf(const v1::Finding& finding) {
  return absl::StrCat(finding.model(), finding.shape().empty() ? "" : " at ", finding.shape(), ", ",
                      finding.backend(), finding.quantize().empty() ? "" : " with ",
                      finding.quantize(), finding.optimizer().empty() ? "" : " with ",
                      finding.optimizer(), " (job ", finding.job_id(), ")");
}

void SetClass(v1::Finding& finding, v1::FindingClass kind, std::string evidence) {
  finding.set_finding_class(kind);
  finding.set_outcome(DefaultOutcome(kind));
  finding.add_evidence(std::move(evidence));
}

bool ExcuseIfUnstable(const GateContext& context, const v1::Job& run, v1::Finding& finding) {
  for (const v1::UnstableMark& mark : context.unstable) {
    if (!Matches(mark.match(), run)) continue;
    const std::string until = FormatMinute(mark.expiry_time());
    SetClass(finding, v1::FINDING_CLASS_UNSTABLE,
             absl::StrCat(mark.marked_by(), " marked the job unstable until ", until, ": ",
                          mark.reason()));
    return true;
  }
  return false;
}

std::string DescribeCommit(const TrunkCommit& commit) {
  if (commit.commits_back == 0) return "the merge base " + ShortCommit(commit.id);
  return absl::StrCat(ShortCommit(commit.id), " (the nearest measured ancestor, ",
                      Counted(commit.commits_back, "commit"), " before the merge base)");
}

void SetComparedWith(const TrunkCommit& commit, v1::Finding& finding) {
  finding.set_compared_with(commit.id);
  finding.set_commits_back(commit.commits_back);
}

std::vector<v1::Job> EvidenceRunsOf(const JobEvidence& evidence, RunKind run_kind) {
  std::vector<v1::Job> jobs;
  for (const EvidenceRun& evidence_run : evidence.evidence_runs) {
    if (evidence_run.run_kind == run_kind) jobs.push_back(evidence_run.job);
  }
  return jobs;
}

bool BatchHasChanged(const JobEvidence& evidence, const GateContext& context) {
  return evidence.settings_changed ||
         (evidence.files_changed && !HasTreesForBoth(evidence.job.spec(), context));
}

void RequestRuns(const JobEvidence& evidence, const GateContext& context, const v1::Job& run,
                 RunKind run_kind, size_t total, Classification& classification) {
  const std::optional<v1::JobSpec> spec = SpecFor(evidence, context, run, run_kind);
  if (!spec) return;
  // Another check may have requested some already.
  const size_t requested =
      std::ranges::count(classification.wanted, run_kind, &EvidenceRun::run_kind);
  for (size_t had = EvidenceRunsOf(evidence, run_kind).size() + requested; had < total; ++had) {
    EvidenceRun& evidence_run = classification.wanted.emplace_back(run_kind, run.result().shape());
    *evidence_run.job.mutable_spec() = *spec;
    auto& measures = *evidence_run.job.mutable_spec()->mutable_measures();
    const auto drop = [&](std::string_view measure) {
      if (measures.size() < 2) return;
      measures.erase(std::remove(measures.begin(), measures.end(), measure), measures.end());
    };
    // The verdict must not wait for a breakdown.
    drop(kBreakdown);
    if (had >= kMaxRunsThatCompile) drop(kCompileTime);
    // A fork server's memory layout can change times by 10%, so each repeat starts a new server.
    if (had > 0 && IsPairedRun(*spec)) {
      evidence_run.job.mutable_spec()->mutable_baseline()->set_own_server(true);
    }
  }
}

void RequestMergeBaseRun(const JobEvidence& evidence, const GateContext& context,
                         const v1::Job& run, Classification& classification) {
  RequestRuns(evidence, context, run, RunKind::kAtMergeBase, 1, classification);
}

std::optional<TrunkCommit> NearestWith(const JobEvidence& evidence,
                                       absl::FunctionRef<bool(const v1::Job&)> wanted) {
  for (TrunkCommit commit : evidence.trunk) {
    std::erase_if(commit.runs, [&](const v1::Job& run) { return !wanted(run); });
    if (!commit.runs.empty()) return commit;
  }
  return std::nullopt;
}

v1::Finding FindingOfDeviation(const v1::Job& run, v1::FindingClass kind,
                               const v1::Deviation& deviation) {
  v1::Finding finding = MakeFinding(run, kind, deviation.message());
  *finding.mutable_deviation() = deviation;
  return finding;
}

std::optional<TrunkCommit> NearestComparable(const JobEvidence& evidence, const v1::Job& run,
                                             std::string_view field) {
  return NearestWith(evidence, [&](const v1::Job& other) {
    return expectations::CanJudge(other, field) && MeasuredAlike(run, other, field);
  });
}

bool ExcuseIfOtherMethod(const JobEvidence& evidence, const GateContext& context,
                         const v1::Job& run, v1::Finding& finding, Classification& classification) {
  const std::string& field = finding.deviation().field();
  const std::optional<TrunkCommit> trunk = NearestWith(
      evidence, [&](const v1::Job& other) { return expectations::CanJudge(other, field); });
  if (!trunk || std::ranges::any_of(trunk->runs, [&](const v1::Job& other) {
        return MeasuredAlike(run, other, field);
      })) {
    return false;
  }
  RequestMergeBaseRun(evidence, context, run, classification);
  SetClass(finding, v1::FINDING_CLASS_UNDETERMINED,
           absl::StrCat("The merge base was not checked against this expectation. At ",
                        DescribeCommit(*trunk), " the job was measured with ",
                        Method::Of(trunk->runs.back()).InWords(),
                        ", but with this change it was measured with ", Method::Of(run).InWords(),
                        ". ", kHowToCheck));
  finding.set_outcome(v1::GATE_OUTCOME_PASSED);
  return true;
}

bool TrunkAlsoMisses(const JobEvidence& evidence, const GateContext& context, const v1::Job& run,
                     v1::Finding& finding) {
  // Instruction counts repeat to within this fraction.
  constexpr double kRepeatability = 0.01;
  const v1::Deviation& own = finding.deviation();
  const std::optional<TrunkCommit> trunk = NearestComparable(evidence, run, own.field());
  if (!trunk) {
    finding.add_evidence(absl::StrCat(own.file(), ":", own.line(), " expects a better result."));
    return false;
  }
  SetComparedWith(*trunk, finding);
  const std::optional<v1::Deviation> theirs =
      DeviationIn(context.terms.expectations(), trunk->runs.back(), own.field());
  if (!theirs || theirs->improved()) {
    finding.add_evidence(
        absl::StrCat("The job meets this expectation at ", DescribeCommit(*trunk), "."));
    return false;
  }
  finding.add_evidence(absl::StrCat("The job also misses this expectation at ",
                                    DescribeCommit(*trunk), ": ", theirs->message(), "."));
  const double slack = expectations::IsCompilerCount(own.field()) ? 0 : kRepeatability;
  return own.field() == expectations::kMinSpeedup || own.actual() <= theirs->actual() * (1 + slack);
}

void ExcuseAsBrokenTrunk(v1::Finding& finding) {
  finding.set_finding_class(v1::FINDING_CLASS_BROKEN_TRUNK);
  finding.set_outcome(v1::GATE_OUTCOME_PASSED);
}

}  // namespace tandem::gate
