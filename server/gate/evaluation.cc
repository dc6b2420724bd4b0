#include "server/gate/evaluation.h"

#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "core/batch/vocabulary.h"
#include "core/batch/workload_keys.h"
#include "core/expectations/fields.h"
#include "core/gate/breakdown.h"
#include "core/gate/classify.h"
#include "core/gate/equivalence.h"
#include "core/gate/findings.h"
#include "core/job/fallback.h"
#include "core/job/job_description.h"
#include "core/job/job_id.h"
#include "core/scheduling/builds.h"
#include "core/text/display.h"
#include "core/text/text.h"
#include "core/timing/method.h"
#include "server/gate/imported_runs.h"
#include "server/gate/trunk_runs.h"
#include "server/store/breakdown/breakdown_runs.h"
#include "server/store/gate/gates.h"
#include "server/store/on_call/notices.h"
#include "server/store/on_call/verdicts.h"
#include "server/store/scheduling/job_views.h"

namespace tandem {
namespace {

// The gate looks at this many measured commits. A flake that was fixed before them is no excuse.
constexpr size_t kMaxTrunkCommits = 30;
constexpr size_t kMaxNotes = 20;

struct GatedJob {
  JobKey key = 0;
  JobEvidence evidence;
};

bool IsAdvisory(const GatedBatch& batch, const v1::Job& job) {
  v1::Job required;
  for (const v1::Override& override : job.spec().overrides()) {
    const std::string& device = override.requires_().device();
    if (!device.empty()) required.mutable_spec()->set_device(device);
  }
  return std::ranges::any_of(batch.advisory_devices, [&](const std::string& device) {
    v1::Override::Match match;
    match.set_device(device);
    return Matches(match, job) || Matches(match, required);
  });
}

bool GaveNoAnswer(const v1::Job& evidence_run) {
  return HasEnded(evidence_run.status()) && evidence_run.status() != v1::JOB_STATUS_OK &&
         (!IsOwnFailure(evidence_run) ||
          evidence_run.result().error().kind() == v1::ERROR_KIND_BUILD);
}

// Returns whether the change touches one of the files. Only file names are compared, since a batch
// does not say where in the repository its files are.
bool Touches(const v1::GateTerms& terms, const std::vector<std::string>& paths) {
  const auto name = [](const std::string& path) { return std::filesystem::path(path).filename(); };
  return std::ranges::find_first_of(paths, terms.changed_files(), {}, name, name) != paths.end();
}

v1::JudgedJob Summarize(const v1::Job& job) {
  v1::JudgedJob summary;
  summary.set_job_id(job.id());
  summary.set_model(job.spec().model());
  summary.set_backend(job.spec().candidate().backend().name());
  summary.set_dtype(job.spec().dtype());
  summary.set_mode(job.spec().mode());
  summary.set_device(DeviceOf(job));
  summary.set_quantize(job.spec().candidate().quantize());
  summary.set_optimizer(DescribeOptimizer(job.spec().candidate()));
  summary.set_status(job.status());
  summary.set_seconds(job.result().time_spent().total());
  return summary;
}

std::string BuildOf(const v1::Job& job) {
  const auto version = job.result().conditions().find("torch");
  if (version == job.result().conditions().end()) return "";
  const v1::SideSpec& side = job.spec().candidate();
  return absl::StrCat("PyTorch ", version->second,
                      BuiltCommit(job.spec(), side).empty()
                          ? " in the environment " + side.environment()
                          : " in the build of " + ShortCommit(side.commit()));
}

// Returns the caveats that a reader of the job's figures must know.
std::set<std::string> LabelsOf(const JobEvidence& evidence) {
  std::set<std::string> labels;
  for (const std::string& label : Method::Of(evidence.job).Labels()) {
    labels.insert("Measured with " + label);
  }
  if (HasWarning(evidence.job.result(), kPartlyCompiled)) labels.insert("Only partly compiled");
  const auto add_warnings = [&](const v1::Job& run) {
    for (const v1::Warning& warning : run.result().warnings()) {
      if (warning.kind() == "shared_files" || warning.kind() == kModelChanged) {
        labels.insert("In the paired runs, " + warning.message());
      }
    }
  };
  add_warnings(evidence.job);
  for (const EvidenceRun& evidence_run : evidence.evidence_runs) add_warnings(evidence_run.job);
  return labels;
}

std::string NoteOnJobs(const std::string& label, std::span<const std::string> ids) {
  constexpr size_t kMaxNamed = 5;
  const auto named = ids.first(std::min(ids.size(), kMaxNamed));
  const size_t more = ids.size() - named.size();
  return absl::StrCat(label, " (", absl::StrJoin(named, ", "),
                      more > 0 ? absl::StrCat(" and ", more, " more") : "", ").");
}

void LetPass(const IgnoreRecord& ignored, v1::Finding& finding) {
  if (finding.outcome() == v1::GATE_OUTCOME_PASSED) return;
  finding.set_outcome(v1::GATE_OUTCOME_PASSED);
  finding.set_ignored_by(ignored.actor);
  finding.set_ignore_reason(ignored.reason);
}

v1::Finding NothingSubmitted(const GatedBatches& scope) {
  v1::Finding finding;
  finding.set_finding_class(v1::FINDING_CLASS_MISSING);
  finding.set_outcome(v1::GATE_OUTCOME_INCOMPLETE);
  finding.set_summary(
      absl::StrCat("no batch has been submitted for the commit ", ShortCommit(scope.commit.id())));
  finding.add_evidence(absl::StrCat("The project is '", scope.project,
                                    "'. No result has been imported for the commit either."));
  return finding;
}

class GateEvaluator {
 public:
  GateEvaluator(Database& database, GatedBatches scope)
      : database_(database), scope_(std::move(scope)), records_(database, scope_.commit.id()) {}

  absl::StatusOr<GateEvaluation> Evaluate(std::optional<v1::GateTerms> terms) && {
    if (!terms && !scope_.batches.empty()) {
      ABSL_ASSIGN_OR_RETURN(terms, store::FindGateTerms(database_, scope_.batches.back().id));
    }
    context_.commit = scope_.commit.id();
    context_.is_pull_request = scope_.commit.pull_request();
    ABSL_ASSIGN_OR_RETURN(context_.terms,
                          ResolveTerms(database_, scope_, terms.value_or(v1::GateTerms()), notes_));
    ABSL_ASSIGN_OR_RETURN(context_.unstable,
                          store::ActiveUnstableMarks(database_, scope_.project, absl::Now()));
    ABSL_ASSIGN_OR_RETURN(holds_, store::AllHolds(database_));
    ABSL_RETURN_IF_ERROR(ListJobs());
    TrunkWalker<CommitRuns> trunk(context_.terms, [&](const std::string& commit) {
      return CommitRuns::Find(database_, scope_.project, commit);
    });
    for (const GatedBatch& batch : scope_.batches) {
      ABSL_RETURN_IF_ERROR(ClassifyBatch(batch, trunk));
    }
    ABSL_RETURN_IF_ERROR(ClassifyImported());
    ABSL_RETURN_IF_ERROR(BuildReport());
    return std::move(evaluation_);
  }

 private:
  absl::Status ListJobs() {
    ABSL_ASSIGN_OR_RETURN(runs_, CommitRuns::Find(database_, scope_.project, scope_.commit.id()));
    if (scope_.whole_commit) {
      ABSL_ASSIGN_OR_RETURN(imported_,
                            FindImportedRuns(database_, scope_.project, scope_.commit.id()));
    }
    context_.timings = static_cast<int>(imported_.size());
    for (const GatedBatch& batch : scope_.batches) {
      ABSL_ASSIGN_OR_RETURN(const std::vector<JobKey> keys,
                            store::JobsOfBatch(database_, batch.id));
      jobs_.insert(jobs_.end(), keys.begin(), keys.end());
      ABSL_ASSIGN_OR_RETURN(const int64_t cases, store::CountCases(database_, batch.id));
      context_.timings += static_cast<int>(cases);
    }
    std::ranges::sort(jobs_);
    return absl::OkStatus();
  }

  // Only one job's evidence is in memory at a time, since a batch may have 100,000 jobs.
  absl::Status ClassifyBatch(const GatedBatch& batch, TrunkWalker<CommitRuns>& trunk) {
    const bool files_changed = Touches(context_.terms, batch.file_paths);
    const bool overrides_changed = Touches(context_.terms, batch.override_paths);
    ABSL_ASSIGN_OR_RETURN(const std::vector<JobKey> keys, store::JobsOfBatch(database_, batch.id));
    for (const JobKey key : keys) {
      GatedJob gated{key};
      JobEvidence& evidence = gated.evidence;
      ABSL_ASSIGN_OR_RETURN(evidence.job, store::GetListedJob(database_, key));
      ABSL_ASSIGN_OR_RETURN(evidence.evidence_runs,
                            store::EvidenceRunsOfJob(database_, key, context_.terms.merge_base()));
      ABSL_ASSIGN_OR_RETURN(evidence.attempts, AttemptsOf(key));
      ABSL_RETURN_IF_ERROR(AddEarlierPairedRuns(key, evidence));
      ABSL_RETURN_IF_ERROR(AddDuplicates(key, evidence));
      if (!batch.advisory_devices.empty()) {
        ABSL_ASSIGN_OR_RETURN(const v1::Job whole, store::GetJob(database_, key));
        evidence.advisory = IsAdvisory(batch, whole);
      }
      evidence.files_changed = files_changed;
      evidence.settings_changed = overrides_changed;
      NoteUsedExpectations(evidence.job);
      ABSL_RETURN_IF_ERROR(ClassifyAndReport(gated, trunk));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<GatedAttempt>> AttemptsOf(JobKey key) {
    ABSL_ASSIGN_OR_RETURN(std::vector<StoredRun> runs, runs_.OfJob(database_, key));
    std::vector<GatedAttempt> attempts;
    for (StoredRun& run : runs) {
      ABSL_ASSIGN_OR_RETURN(std::string reason,
                            IsOwnFailure(run.job) ? WhyWorkerIsBad(run) : std::string());
      attempts.push_back({std::move(run.job), WorkerKey(run.worker), std::move(reason)});
    }
    return attempts;
  }

  void NoteUsedExpectations(const v1::Job& job) {
    for (const v1::Expectation& expectation : context_.terms.expectations()) {
      if (!used_files_.contains(expectation.file()) && expectations::Covers(expectation, job)) {
        used_files_.insert(expectation.file());
      }
    }
  }

  // Adds the paired runs that the same job had in the commit's earlier batches.
  absl::Status AddEarlierPairedRuns(JobKey key, JobEvidence& evidence) {
    if (evidence.attempts.empty()) return absl::OkStatus();
    const v1::Job& own = evidence.attempts.back().job;
    const std::string& base = context_.terms.merge_base();
    ABSL_ASSIGN_OR_RETURN(const std::vector<StoredRun> others,
                          runs_.WithModelAndBackend(database_, own.spec(), key));
    std::set<std::string> seen;
    for (const StoredRun& stored : others) {
      const v1::Job& other = stored.job;
      if (other.batch_id() == own.batch_id() || !SameJob(own, other) ||
          !SameSources(own.spec(), other.spec()) || Method::Of(own) != Method::Of(other)) {
        continue;
      }
      ABSL_ASSIGN_OR_RETURN(const bool files_differ,
                            store::FilesDiffer(database_, own.batch_id(), other.batch_id()));
      if (files_differ) continue;
      const bool is_pair = IsPairedRun(other.spec()) && other.spec().baseline().commit() == base;
      if (is_pair) evidence.earlier_paired_runs.push_back({RunKind::kRepeat, "", other});
      if (!seen.insert(other.id()).second) continue;
      ABSL_ASSIGN_OR_RETURN(const JobId id, JobId::Parse(other.id()));
      ABSL_ASSIGN_OR_RETURN(const JobKey other_key, store::FindJob(database_, id));
      ABSL_ASSIGN_OR_RETURN(std::vector<EvidenceRun> evidence_runs,
                            store::EvidenceRunsOfJob(database_, other_key, base));
      for (EvidenceRun& evidence_run : evidence_runs) {
        if (evidence_run.run_kind == (is_pair ? RunKind::kRepeat : RunKind::kPaired)) {
          evidence.earlier_paired_runs.push_back(std::move(evidence_run));
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status ClassifyImported() {
    for (const auto& [key, runs] : imported_) NoteUsedExpectations(runs.back());
    ABSL_ASSIGN_OR_RETURN(
        const auto all,
        GatherImportedEvidence(database_, scope_.project, imported_, context_, kMaxTrunkCommits));
    ABSL_ASSIGN_OR_RETURN(const auto ignored,
                          store::IgnoredImports(database_, scope_.project, scope_.commit.id()));
    for (const auto& [key, evidence] : all) {
      Classification classification = ClassifyJob(evidence, context_);
      for (v1::Finding& finding : classification.findings) {
        if (ignored.contains(finding.job_id())) LetPass(ignored.at(finding.job_id()), finding);
      }
      const v1::Result& result = evidence.job.result();
      if (result.has_speedup()) {
        ++(evidence.trunk.empty() ? uncompared_ : unpaired_);
      } else if (result.has_latency_ms()) {
        ++only_latencies_;
      }
      evaluation_.report.mutable_findings()->Add(classification.findings.begin(),
                                                 classification.findings.end());
      std::ranges::move(classification.notes, std::back_inserter(notes_));
      v1::JudgedJob& summary = *evaluation_.report.add_jobs() = Summarize(evidence.job);
      *summary.mutable_imported() = evidence.job;
    }
    return absl::OkStatus();
  }

  // Returns a clause for the report, or "" if the run's worker is not known to be bad.
  absl::StatusOr<std::string> WhyWorkerIsBad(const StoredRun& run) {
    if (IsQuarantined(holds_, run.worker)) {
      const std::string& reason = holds_.at(WorkerKey(run.worker)).reason();
      return reason.empty() ? "is quarantined" : absl::StrCat("is quarantined (", reason, ")");
    }
    ABSL_ASSIGN_OR_RETURN(const WorkerRecord record, records_.Around(run.attempt));
    if (!IsBadWorker(record)) return "";
    return absl::StrCat("also failed ", Counted(record.confirmed_failures, "job"),
                        " of other commits that passed on other workers");
  }

  absl::Status AddDuplicates(JobKey key, JobEvidence& own) {
    constexpr size_t kMaxDuplicates = 100;
    // A job that passed at its only attempt needs no evidence from duplicates.
    if (own.attempts.size() == 1 && own.job.status() == v1::JOB_STATUS_OK) return absl::OkStatus();
    std::vector<JobKey> others = runs_.JobsWithModelAndBackend(own.job.spec());
    std::erase_if(others, [&](JobKey other) {
      return other == key || !std::ranges::binary_search(jobs_, other);
    });
    if (others.empty()) return absl::OkStatus();
    std::ranges::sort(others);
    // The identity of a job that has not run depends on its batch's overrides.
    ABSL_ASSIGN_OR_RETURN(const v1::Job whole, store::GetJob(database_, key));
    for (const JobKey other : others) {
      if (own.duplicates.size() >= kMaxDuplicates) break;
      ABSL_ASSIGN_OR_RETURN(std::vector<GatedAttempt> attempts, AttemptsOf(other));
      for (GatedAttempt& attempt : attempts) {
        if (SameJob(whole, attempt.job)) own.duplicates.push_back(std::move(attempt));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ClassifyAndReport(GatedJob& gated, TrunkWalker<CommitRuns>& trunk) {
    JobEvidence& evidence = gated.evidence;
    Classification classification;
    // For most jobs, the nearest commit is enough to show that nothing is wrong.
    for (const size_t depth : {size_t{1}, kMaxTrunkCommits}) {
      if (!evidence.attempts.empty()) {
        ABSL_RETURN_IF_ERROR(AddTrunk(trunk, depth, evidence));
      }
      classification = ClassifyJob(evidence, context_);
      if (classification.empty() && std::ranges::none_of(evidence.trunk, HasFailures)) break;
    }
    if (evidence.job.result().has_speedup() && !IsPairedRun(evidence.job.spec()) &&
        std::ranges::count(evidence.evidence_runs, RunKind::kPaired, &EvidenceRun::run_kind) == 0) {
      ++(evidence.trunk.empty() ? uncompared_ : unpaired_);
    }
    evidence.trunk.clear();
    ABSL_ASSIGN_OR_RETURN(const std::optional<IgnoreRecord> ignored,
                          store::FindIgnoreRecord(database_, gated.key));
    for (v1::Finding& finding : classification.findings) {
      if (ignored) LetPass(*ignored, finding);
      ABSL_RETURN_IF_ERROR(AddBreakdown(evidence, finding));
      *evaluation_.report.add_findings() = std::move(finding);
    }
    std::ranges::move(classification.notes, std::back_inserter(notes_));
    *evaluation_.report.add_jobs() = Summarize(evidence.job);
    if (const std::string build = BuildOf(evidence.job); !build.empty()) builds_.insert(build);
    for (const std::string& label : LabelsOf(evidence)) {
      labelled_[label].push_back(evidence.job.id());
    }
    const std::string& batch = evidence.job.batch_id();

    if (ignored) return absl::OkStatus();
    bool waiting = !HasEnded(evidence.job.status());
    if (waiting) evaluation_.unfinished_batches.insert(batch);
    for (const EvidenceRun& evidence_run : evidence.evidence_runs) {
      evidence_batches_.insert(evidence_run.job.batch_id());
      if (GaveNoAnswer(evidence_run.job))
        evaluation_.unanswered.emplace_back(gated.key, evidence_run.job.id());
      if (HasEnded(evidence_run.job.status())) continue;
      evaluation_.unfinished_batches.insert(evidence_run.job.batch_id());
      waiting = true;
    }
    if (waiting) return absl::OkStatus();
    for (EvidenceRun& evidence_run : classification.wanted) {
      ABSL_ASSIGN_OR_RETURN(const int64_t earlier, store::CountEvidenceRuns(database_, gated.key));
      evaluation_.wanted[batch].push_back({gated.key, earlier, std::move(evidence_run)});
    }
    return absl::OkStatus();
  }

  // Gives a regression in time its breakdown, or else asks for one if the regression blocks.
  absl::Status AddBreakdown(const JobEvidence& evidence, v1::Finding& finding) {
    std::optional<v1::JobSpec> spec = gate::BreakdownFor(evidence, finding);
    if (!spec) return absl::OkStatus();
    const std::string& job = evidence.job.id();
    std::string key = store::BreakdownKeyOfGatedJob(job, context_.terms.merge_base());
    ABSL_ASSIGN_OR_RETURN(const std::optional<v1::BreakdownRun> run,
                          store::FindBreakdownRun(database_, scope_.project, key));
    if (run) {
      *finding.mutable_breakdown_run() = *run;
    } else if (finding.outcome() == v1::GATE_OUTCOME_BLOCKED) {
      evaluation_.wanted_breakdowns[job] = {std::move(key), job, *std::move(spec)};
    }
    return absl::OkStatus();
  }

  // Adds the job's runs at the nearest `depth` trunk commits that have any.
  absl::Status AddTrunk(TrunkWalker<CommitRuns>& trunk, size_t depth, JobEvidence& evidence) {
    const v1::Job& job = evidence.attempts.back().job;
    bool ran_with_other_settings = false;
    const auto select = [&](const CommitRuns& all) -> absl::StatusOr<std::vector<v1::Job>> {
      ABSL_ASSIGN_OR_RETURN(std::vector<StoredRun> runs,
                            all.WithModelAndBackend(database_, job.spec()));
      std::vector<v1::Job> same;
      for (StoredRun& run : runs) {
        if (!SameJob(job, run.job)) {
          ran_with_other_settings |= WorkloadKey(job.spec()) == WorkloadKey(run.job.spec()) &&
                                     job.spec().dtype() == run.job.spec().dtype() &&
                                     job.device().name() == run.job.device().name();
          continue;
        }
        // A failure that a bad worker caused on the trunk does not excuse a failure of the change.
        const bool failed =
            IsOwnFailure(run.job) && !run.retried && !IsQuarantined(holds_, run.worker);
        if (failed || run.job.status() == v1::JOB_STATUS_OK) same.push_back(std::move(run.job));
      }
      return same;
    };
    ABSL_ASSIGN_OR_RETURN(evidence.trunk, trunk.Nearest(depth, select));
    if (evidence.trunk.empty()) {
      evidence.settings_changed |= ran_with_other_settings;
    } else if (context_.terms.changed_files().empty()) {
      ABSL_ASSIGN_OR_RETURN(const bool differ,
                            store::FilesDiffer(database_, evidence.job.batch_id(),
                                               evidence.trunk[0].runs.back().batch_id()));
      evidence.files_changed |= differ;
    }
    return absl::OkStatus();
  }

  // Notes the checks that could not be made, so that a pass does not promise too much.
  void NoteWhatWasNotChecked(v1::GateReport& report) const {
    if (uncompared_ > 0) {
      report.add_notes(absl::StrCat(
          "The gate did not check ", Counted(uncompared_, "job"), " for slowdowns, because ",
          context_.terms.merge_base().empty()
              ? "the merge base is not known. Name it with --merge-base."
              : absl::StrCat("the trunk has no results to compare with. ", gate::kHowToCheck)));
    }
    if (unpaired_ > 0) {
      report.add_notes(
          absl::StrCat("Only stored speedups were compared for ", Counted(unpaired_, "job"),
                       ", with no paired run against the merge base. A change that slows a job's "
                       "baseline as much as its candidate would go unnoticed."));
    }
    if (only_latencies_ > 0) {
      report.add_notes(absl::StrCat(
          "The gate did not check ", Counted(only_latencies_, "imported result"),
          " for slowdowns, because a stored latency without a speedup is too noisy to compare."));
    }
    std::set<std::string> unused;
    for (const v1::Expectation& expectation : context_.terms.expectations()) {
      if (!used_files_.contains(expectation.file())) unused.insert(expectation.file());
    }
    for (const std::string& file : unused) {
      report.add_notes(absl::StrCat("Nothing in ", file, " matches any of these jobs."));
    }
  }

  static bool HasFailures(const TrunkCommit& commit) {
    return std::ranges::any_of(commit.runs, IsOwnFailure);
  }

  absl::Status BuildReport() {
    v1::GateReport& report = evaluation_.report;
    report.set_project(scope_.project);
    *report.mutable_commit() = scope_.commit;
    report.set_merge_base(context_.terms.merge_base());
    for (const GatedBatch& batch : scope_.batches) report.add_batch_ids(batch.id);
    if (scope_.batches.empty() && imported_.empty()) {
      *report.add_findings() = NothingSubmitted(scope_);
    }
    ABSL_ASSIGN_OR_RETURN(const auto incidents, store::OpenIncidents(database_, scope_.project));
    report.mutable_incidents()->Assign(incidents.begin(), incidents.end());
    report.mutable_evidence_batch_ids()->Assign(evidence_batches_.begin(), evidence_batches_.end());
    if (!builds_.empty()) report.add_notes(absl::StrCat("Ran ", absl::StrJoin(builds_, "; "), "."));
    for (const auto& [label, ids] : labelled_) report.add_notes(NoteOnJobs(label, ids));
    NoteWhatWasNotChecked(report);
    for (const std::string& batch : evaluation_.unfinished_batches) {
      report.add_notes(absl::StrCat("Batch ", batch, " has not ended, so this report may change."));
    }
    if (notes_.size() > kMaxNotes) {
      notes_[kMaxNotes - 1] =
          absl::StrCat(notes_.size() - kMaxNotes + 1, " more notes are left out.");
      notes_.resize(kMaxNotes);
    }
    report.mutable_notes()->Add(notes_.begin(), notes_.end());
    SetOutcome(report);
    evaluation_.terms = context_.terms;
    return absl::OkStatus();
  }

  Database& database_;
  const GatedBatches scope_;
  store::WorkerRecords records_;
  GateContext context_;
  Holds holds_;
  CommitRuns runs_;
  // The gated jobs, sorted.
  std::vector<JobKey> jobs_;
  // The files of expectations that cover any job.
  std::set<std::string> used_files_;
  ImportedRuns imported_;
  std::vector<std::string> notes_;
  // The jobs that have no trunk result, that have no paired run, and that have no speedup.
  size_t uncompared_ = 0;
  size_t unpaired_ = 0;
  size_t only_latencies_ = 0;
  std::set<std::string> builds_;
  // The ids of the jobs that have each label.
  std::map<std::string, std::vector<std::string>> labelled_;
  std::set<std::string> evidence_batches_;
  GateEvaluation evaluation_;
};

}  // namespace

absl::StatusOr<GateEvaluation> EvaluateGate(Database& database, const v1::GateScope& scope,
                                            const std::optional<v1::GateTerms>& terms) {
  ABSL_ASSIGN_OR_RETURN(GatedBatches batches, store::FindGatedBatches(database, scope));
  return GateEvaluator(database, std::move(batches)).Evaluate(terms);
}

}  // namespace tandem
