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
#include "core/expectations/fields.h"
#include "core/gate/classify.h"
#include "core/gate/equivalence.h"
#include "core/job/fallback.h"
#include "core/job/job_id.h"
#include "core/job/job_match.h"
#include "core/scheduling/builds.h"
#include "core/text/display.h"
#include "core/text/text.h"
#include "core/timing/method.h"
#include "server/gate/imported_runs.h"
#include "server/gate/trunk_runs.h"
#include "server/store/gate/gates.h"
#include "server/store/on_call/notices.h"
#include "server/store/on_call/verdicts.h"
#include "server/store/scheduling/job_views.h"

namespace tandem {
namespace {

// Measured commits. A flake that was mended before these is no excuse.
constexpr size_t kTrunkMemory = 30;
constexpr size_t kMaxNotes = 20;

struct GatedJob {
  JobKey key = 0;
  JobEvidence dossier;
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

bool GaveNoAnswer(const v1::Job& probe) {
  return HasEnded(probe.status()) && probe.status() != v1::JOB_STATUS_OK &&
         (!IsOwnFailure(probe) || probe.result().error().kind() == v1::ERROR_KIND_BUILD);
}

// By name alone, as a batch does not say where in the repository its files are.
bool Touches(const v1::GateTerms& terms, const std::vector<std::string>& paths) {
  const auto name = [](const std::string& path) { return std::filesystem::path(path).filename(); };
  return std::ranges::find_first_of(paths, terms.changed_files(), {}, name, name) != paths.end();
}

v1::JudgedJob InBrief(const v1::Job& job) {
  v1::JudgedJob brief;
  brief.set_job_id(job.id());
  brief.set_model(job.spec().model());
  brief.set_backend(job.spec().candidate().backend().name());
  brief.set_dtype(job.spec().dtype());
  brief.set_mode(job.spec().mode());
  brief.set_device(DeviceOf(job));
  brief.set_status(job.status());
  brief.set_seconds(job.result().time_spent().total());
  return brief;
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

// What a reader must know about the job's figures.
std::set<std::string> LabelsOf(const JobEvidence& dossier) {
  std::set<std::string> labels;
  for (const std::string& label : Method::Of(dossier.job).Labels()) {
    labels.insert("Measured with " + label);
  }
  if (HasWarning(dossier.job.result(), kPartlyCompiled)) labels.insert("Only partly compiled");
  const auto add_warnings = [&](const v1::Job& run) {
    for (const v1::Warning& warning : run.result().warnings()) {
      if (warning.kind() == "shared_files" || warning.kind() == "model_changed") {
        labels.insert("In the paired runs, " + warning.message());
      }
    }
  };
  add_warnings(dossier.job);
  for (const Probe& probe : dossier.probes) add_warnings(probe.job);
  return labels;
}

std::string NoteOnJobs(const std::string& label, std::span<const std::string> ids) {
  constexpr size_t kMaxNamed = 5;
  const auto named = ids.first(std::min(ids.size(), kMaxNamed));
  const size_t more = ids.size() - named.size();
  return absl::StrCat(label, " (", absl::StrJoin(named, ", "),
                      more > 0 ? absl::StrCat(" and ", more, " more") : "", ").");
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
      : database_(database), scope_(std::move(scope)) {}

  absl::StatusOr<GateEvaluation> Evaluate(std::optional<v1::GateTerms> terms) && {
    if (!terms && !scope_.batches.empty()) {
      ABSL_ASSIGN_OR_RETURN(terms, store::FindGateTerms(database_, scope_.batches.back().id));
    }
    charge_.commit = scope_.commit.id();
    charge_.is_pull_request = scope_.commit.pull_request();
    ABSL_ASSIGN_OR_RETURN(charge_.terms,
                          SettleTerms(database_, scope_, terms.value_or(v1::GateTerms()), notes_));
    ABSL_ASSIGN_OR_RETURN(charge_.unstable,
                          store::ActiveUnstableMarks(database_, scope_.project, absl::Now()));
    ABSL_ASSIGN_OR_RETURN(holds_, store::AllHolds(database_));
    ABSL_RETURN_IF_ERROR(LoadJobs());
    FindTwins();
    TrunkRuns trunk(database_, scope_.project, charge_.terms, holds_);
    for (GatedJob& defendant : defendants_) ABSL_RETURN_IF_ERROR(Try(defendant, trunk));
    ABSL_RETURN_IF_ERROR(JudgeImported());
    ABSL_RETURN_IF_ERROR(BuildReport());
    return std::move(hearing_);
  }

 private:
  absl::Status LoadJobs() {
    ABSL_ASSIGN_OR_RETURN(const CommitRuns runs,
                          CommitRuns::Find(database_, scope_.project, scope_.commit.id()));
    if (scope_.whole_commit) {
      ABSL_ASSIGN_OR_RETURN(imported_,
                            FindImportedRuns(database_, scope_.project, scope_.commit.id()));
    }
    charge_.timings = static_cast<int>(imported_.size());
    for (const GatedBatch& batch : scope_.batches) {
      const bool files_changed = Touches(charge_.terms, batch.file_paths);
      const bool overrides_changed = Touches(charge_.terms, batch.override_paths);
      ABSL_ASSIGN_OR_RETURN(const std::vector<JobKey> keys,
                            store::JobsOfBatch(database_, batch.id));
      for (const JobKey key : keys) {
        JobEvidence& dossier = defendants_.emplace_back(key).dossier;
        ABSL_ASSIGN_OR_RETURN(dossier.job, store::GetJob(database_, key));
        ABSL_ASSIGN_OR_RETURN(dossier.probes,
                              store::ProbesOfJob(database_, key, charge_.terms.merge_base()));
        ABSL_ASSIGN_OR_RETURN(std::vector<StoredRun> attempts, runs.OfJob(database_, key));
        for (StoredRun& run : attempts) {
          ABSL_ASSIGN_OR_RETURN(std::string fault,
                                IsOwnFailure(run.job) ? FaultOf(run) : std::string());
          dossier.trials.push_back({std::move(run.job), WorkerKey(run.worker), std::move(fault)});
        }
        ABSL_RETURN_IF_ERROR(AddEarlierPairs(runs, key, dossier));
        dossier.advisory = IsAdvisory(batch, dossier.job);
        dossier.files_changed = files_changed;
        dossier.settings_changed = overrides_changed;
        charge_.timings += std::max(dossier.job.result().cases_size(), 1);
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddEarlierPairs(const CommitRuns& runs, JobKey key, JobEvidence& dossier) {
    if (dossier.trials.empty()) return absl::OkStatus();
    const v1::Job& own = dossier.trials.back().job;
    const std::string& base = charge_.terms.merge_base();
    ABSL_ASSIGN_OR_RETURN(const std::vector<StoredRun> others,
                          runs.Like(database_, own.spec(), key));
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
      const bool is_pair = IsHeadToHead(other.spec()) && other.spec().baseline().commit() == base;
      if (is_pair) dossier.earlier_pairs.push_back({Question::kAgain, "", other});
      if (!seen.insert(other.id()).second) continue;
      ABSL_ASSIGN_OR_RETURN(const JobId id, JobId::Parse(other.id()));
      ABSL_ASSIGN_OR_RETURN(const JobKey other_key, store::FindJob(database_, id));
      ABSL_ASSIGN_OR_RETURN(std::vector<Probe> probes,
                            store::ProbesOfJob(database_, other_key, base));
      for (Probe& probe : probes) {
        if (probe.question == (is_pair ? Question::kAgain : Question::kHeadToHead)) {
          dossier.earlier_pairs.push_back(std::move(probe));
        }
      }
    }
    return absl::OkStatus();
  }

  absl::Status JudgeImported() {
    ImportedTrunk trunk(database_, scope_.project, charge_.terms);
    for (const auto& [key, runs] : imported_) {
      JobEvidence dossier{.job = runs.back(), .imported = true};
      for (const v1::Job& run : runs) dossier.trials.push_back({run});
      ABSL_ASSIGN_OR_RETURN(dossier.trunk, trunk.Of(key, kTrunkMemory));
      Judgement judgement = ClassifyJob(dossier, charge_);
      const v1::Result& result = dossier.job.result();
      if (result.has_speedup()) {
        ++(dossier.trunk.empty() ? uncompared_ : unpaired_);
      } else if (result.has_latency_ms()) {
        ++only_latencies_;
      }
      hearing_.report.mutable_findings()->Add(judgement.findings.begin(), judgement.findings.end());
      std::ranges::move(judgement.notes, std::back_inserter(notes_));
      v1::JudgedJob& brief = *hearing_.report.add_jobs() = InBrief(dossier.job);
      *brief.mutable_imported() = dossier.job;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> FaultOf(const StoredRun& run) {
    if (IsQuarantined(holds_, run.worker)) {
      const std::string& reason = holds_.at(WorkerKey(run.worker)).reason();
      return reason.empty() ? "is quarantined" : absl::StrCat("is quarantined (", reason, ")");
    }
    ABSL_ASSIGN_OR_RETURN(const WorkerRecord record,
                          store::RecordForGate(database_, run.attempt, scope_.commit.id()));
    if (!IsBadWorker(record)) return "";
    return absl::StrCat("also failed ", Counted(record.confirmed_failures, "job"),
                        " of other commits that passed on other workers");
  }

  void FindTwins() {
    constexpr size_t kMaxTwins = 100;
    std::map<std::string, std::vector<JobEvidence*>> by_work;
    for (GatedJob& one : defendants_) {
      by_work[WorkloadKey(one.dossier.job.spec())].push_back(&one.dossier);
    }
    for (const auto& [work, dossiers] : by_work) {
      for (JobEvidence* own : dossiers) {
        // Twins bear only on a job that has not simply passed.
        if (own->trials.size() == 1 && own->job.status() == v1::JOB_STATUS_OK) continue;
        for (const JobEvidence* other : dossiers) {
          if (other == own || own->twins.size() >= kMaxTwins) continue;
          std::ranges::copy_if(other->trials, std::back_inserter(own->twins),
                               [&](const Trial& trial) { return SameJob(own->job, trial.job); });
        }
      }
    }
  }

  absl::Status Try(GatedJob& defendant, TrunkRuns& trunk) {
    JobEvidence& dossier = defendant.dossier;
    Judgement judgement;
    // For most jobs the nearest commit shows that nothing is amiss.
    for (const size_t depth : {size_t{1}, kTrunkMemory}) {
      if (!dossier.trials.empty()) {
        ABSL_RETURN_IF_ERROR(AddTrunk(trunk, depth, dossier));
      }
      judgement = ClassifyJob(dossier, charge_);
      if (judgement.empty() && std::ranges::none_of(dossier.trunk, HasFailures)) break;
    }
    if (dossier.job.result().has_speedup() && !IsHeadToHead(dossier.job.spec()) &&
        std::ranges::count(dossier.probes, Question::kHeadToHead, &Probe::question) == 0) {
      ++(dossier.trunk.empty() ? uncompared_ : unpaired_);
    }
    dossier.trunk.clear();
    ABSL_ASSIGN_OR_RETURN(const std::optional<IgnoreRecord> pardon,
                          store::FindPardon(database_, defendant.key));
    for (v1::Finding& finding : judgement.findings) {
      if (pardon && finding.outcome() != v1::GATE_OUTCOME_PASSED) {
        finding.set_outcome(v1::GATE_OUTCOME_PASSED);
        finding.set_ignored_by(pardon->actor);
        finding.set_ignore_reason(pardon->reason);
      }
      *hearing_.report.add_findings() = std::move(finding);
    }
    std::ranges::move(judgement.notes, std::back_inserter(notes_));
    *hearing_.report.add_jobs() = InBrief(dossier.job);
    if (const std::string build = BuildOf(dossier.job); !build.empty()) builds_.insert(build);
    for (const std::string& label : LabelsOf(dossier)) {
      labelled_[label].push_back(dossier.job.id());
    }
    const std::string& batch = dossier.job.batch_id();

    if (pardon) return absl::OkStatus();
    bool waiting = !HasEnded(dossier.job.status());
    if (waiting) hearing_.unfinished_batches.insert(batch);
    for (const Probe& probe : dossier.probes) {
      evidence_batches_.insert(probe.job.batch_id());
      if (GaveNoAnswer(probe.job)) hearing_.unanswered.emplace_back(defendant.key, probe.job.id());
      if (HasEnded(probe.job.status())) continue;
      hearing_.unfinished_batches.insert(probe.job.batch_id());
      waiting = true;
    }
    if (waiting) return absl::OkStatus();
    for (Probe& probe : judgement.wanted) {
      ABSL_ASSIGN_OR_RETURN(const int64_t earlier, store::CountProbes(database_, defendant.key));
      hearing_.wanted[batch].push_back({defendant.key, earlier, std::move(probe)});
    }
    return absl::OkStatus();
  }

  absl::Status AddTrunk(TrunkRuns& trunk, size_t depth, JobEvidence& dossier) {
    ABSL_ASSIGN_OR_RETURN(TrunkRuns::Found found, trunk.Of(dossier.trials.back().job, depth));
    dossier.trunk = std::move(found.commits);
    if (dossier.trunk.empty()) {
      dossier.settings_changed |= found.with_other_settings;
    } else if (charge_.terms.changed_files().empty()) {
      ABSL_ASSIGN_OR_RETURN(const bool differ,
                            store::FilesDiffer(database_, dossier.job.batch_id(),
                                               dossier.trunk[0].runs.back().batch_id()));
      dossier.files_changed |= differ;
    }
    return absl::OkStatus();
  }

  // A pass should not look like more than it is.
  void NoteWhatWasNotJudged(v1::GateReport& report) const {
    if (uncompared_ > 0) {
      report.add_notes(
          absl::StrCat("No slowdown could be seen in ", Counted(uncompared_, "job"), ", as ",
                       charge_.terms.merge_base().empty()
                           ? "the merge base is not known."
                           : "neither the merge base nor a known ancestor has the same."));
    }
    if (unpaired_ > 0) {
      report.add_notes(absl::StrCat(
          "Only stored speedups were compared for ", Counted(unpaired_, "job"),
          ", with no paired run against the merge base. A change that slows a job's baseline as "
          "much as its candidate would not show."));
    }
    if (only_latencies_ > 0) {
      report.add_notes(absl::StrCat("No slowdown could be seen in ",
                                    Counted(only_latencies_, "imported result"),
                                    ", as a stored latency without a speedup decides nothing."));
    }
    std::map<std::string, bool> used;
    for (const v1::Expectation& expectation : charge_.terms.expectations()) {
      bool& covers = used[expectation.file()];
      const auto is_covered = [&](const v1::Job& job) {
        return expectations::Covers(expectation, job);
      };
      covers = covers ||
               std::ranges::any_of(
                   defendants_, [&](const GatedJob& one) { return is_covered(one.dossier.job); }) ||
               std::ranges::any_of(imported_,
                                   [&](const auto& one) { return is_covered(one.second.back()); });
    }
    for (const auto& [file, covers] : used) {
      if (!covers)
        report.add_notes(absl::StrCat("Nothing in ", file, " matches any of these jobs."));
    }
  }

  static bool HasFailures(const TrunkCommit& commit) {
    return std::ranges::any_of(commit.runs, IsOwnFailure);
  }

  absl::Status BuildReport() {
    v1::GateReport& report = hearing_.report;
    report.set_project(scope_.project);
    *report.mutable_commit() = scope_.commit;
    report.set_merge_base(charge_.terms.merge_base());
    for (const GatedBatch& batch : scope_.batches) report.add_batch_ids(batch.id);
    if (scope_.batches.empty() && imported_.empty()) {
      *report.add_findings() = NothingSubmitted(scope_);
    }
    ABSL_ASSIGN_OR_RETURN(const auto incidents, store::OpenIncidents(database_, scope_.project));
    report.mutable_incidents()->Assign(incidents.begin(), incidents.end());
    report.mutable_evidence_batch_ids()->Assign(evidence_batches_.begin(), evidence_batches_.end());
    if (!builds_.empty()) report.add_notes(absl::StrCat("Ran ", absl::StrJoin(builds_, "; "), "."));
    for (const auto& [label, ids] : labelled_) report.add_notes(NoteOnJobs(label, ids));
    NoteWhatWasNotJudged(report);
    for (const std::string& batch : hearing_.unfinished_batches) {
      report.add_notes(absl::StrCat("Batch ", batch, " has not ended, so this may change."));
    }
    if (notes_.size() > kMaxNotes) {
      notes_[kMaxNotes - 1] = absl::StrCat("And ", notes_.size() - kMaxNotes + 1, " more such.");
      notes_.resize(kMaxNotes);
    }
    report.mutable_notes()->Add(notes_.begin(), notes_.end());
    Conclude(report);
    hearing_.terms = charge_.terms;
    return absl::OkStatus();
  }

  Database& database_;
  const GatedBatches scope_;
  GateContext charge_;
  Holds holds_;
  std::vector<GatedJob> defendants_;
  ImportedRuns imported_;
  std::vector<std::string> notes_;
  size_t uncompared_ = 0;
  size_t unpaired_ = 0;
  size_t only_latencies_ = 0;
  std::set<std::string> builds_;
  // The ids of the jobs that have each label.
  std::map<std::string, std::vector<std::string>> labelled_;
  std::set<std::string> evidence_batches_;
  GateEvaluation hearing_;
};

}  // namespace

absl::StatusOr<GateEvaluation> Hear(Database& database, const v1::GateScope& scope,
                                    const std::optional<v1::GateTerms>& terms) {
  ABSL_ASSIGN_OR_RETURN(GatedBatches batches, store::FindGatedBatches(database, scope));
  return GateEvaluator(database, std::move(batches)).Evaluate(terms);
}

}  // namespace tandem
