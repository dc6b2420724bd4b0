#include "core/on_call/verdict.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/batch/vocabulary.h"
#include "core/text/text.h"

namespace tandem {
namespace {

using Runs = std::vector<JobRun>;

struct Ruling {
  v1::RerunVerdict verdict;
  std::string explanation;
};

size_t FailuresIn(const Runs& runs) { return std::ranges::count_if(runs, &JobRun::failed); }

// Most failures first.
std::vector<v1::WorkerTally> TallyByWorker(const Runs& runs) {
  std::map<std::string, v1::WorkerTally> by_machine;
  for (const JobRun& run : runs) {
    v1::WorkerTally& tally = by_machine[run.machine];
    tally.set_worker(run.worker);
    tally.set_failures(tally.failures() + (run.failed ? 1 : 0));
    tally.set_passes(tally.passes() + (run.failed ? 0 : 1));
  }
  std::vector<v1::WorkerTally> tallies;
  tallies.reserve(by_machine.size());
  for (auto& [machine, tally] : by_machine) tallies.push_back(std::move(tally));
  std::ranges::stable_sort(tallies, std::greater(), &v1::WorkerTally::failures);
  return tallies;
}

bool FailuresFollowWorker(const Runs& runs, const WorkerRecord& record) {
  if (!FailureOfLoneWorker(runs)) return false;
  const size_t failures = FailuresIn(runs);
  const bool passed_twice = runs.size() - failures >= 2;
  if (failures >= 2 && passed_twice) return true;
  return record.failed_alone >= record.passed && (record.failed_alone > 0 || passed_twice);
}

// Over many runs a bad worker may pass now and then, and a good one fail.
bool FailuresMostlyFollow(const v1::WorkerTally& worker, const v1::FlakySeries& all) {
  constexpr uint32_t kEnough = 5;
  constexpr uint64_t kTimesAsOften = 5;
  const uint64_t own_runs = worker.failures() + worker.passes();
  const uint64_t other_failures = all.failures() - worker.failures();
  const uint64_t other_runs = all.failures() + all.passes() - own_runs;
  return worker.failures() >= kEnough && worker.failures() > other_failures &&
         other_runs >= kEnough &&
         worker.failures() * (other_runs + 1) >= kTimesAsOften * (other_failures + 1) * own_runs;
}

std::string Times(size_t count) { return count == 1 ? "once" : absl::StrCat(count, " times"); }

// "gpu7", or "3 workers".
std::string WorkersOf(const Runs& runs, bool failed) {
  std::map<std::string, std::string> names;
  for (const JobRun& run : runs) {
    if (run.failed == failed) names[run.machine] = run.worker;
  }
  return names.size() == 1 ? names.begin()->second : Counted(names.size(), "worker");
}

// "failed 2 times on gpu7 (crash)".
std::string FailuresInWords(const Runs& runs) {
  std::set<std::string> kinds;
  for (const JobRun& run : runs) {
    if (run.failed && run.error != v1::ERROR_KIND_UNSPECIFIED) kinds.insert(Word(run.error));
  }
  return absl::StrCat("failed ", Times(FailuresIn(runs)), " on ", WorkersOf(runs, true),
                      kinds.empty() ? "" : absl::StrCat(" (", absl::StrJoin(kinds, ", "), ")"));
}

std::string PassesInWords(const Runs& runs) {
  return absl::StrCat("passed ", Times(runs.size() - FailuresIn(runs)), " on ",
                      WorkersOf(runs, false));
}

bool MayShareBuild(const JobRun& one, const JobRun& other) {
  return one.commit == other.commit &&
         (one.torch.empty() || other.torch.empty() || one.torch == other.torch);
}

bool OneBuildDidBoth(const Runs& runs) {
  return std::ranges::any_of(runs, [&](const JobRun& failure) {
    return failure.failed && std::ranges::any_of(runs, [&](const JobRun& pass) {
             return !pass.failed && MayShareBuild(failure, pass);
           });
  });
}

// Empty if there is only one.
std::string BuildsInWords(const Runs& runs) {
  std::set<std::string> commits;
  std::set<std::string> versions;
  for (const JobRun& run : runs) {
    commits.insert(run.commit.empty() ? "the worker's own environment"
                                      : "the build of " + run.commit);
    if (!run.torch.empty()) versions.insert("PyTorch " + run.torch);
  }
  const std::set<std::string>& builds = commits.size() > 1 ? commits : versions;
  return builds.size() > 1 ? absl::StrJoin(builds, " and ") : "";
}

bool IsOwnFailure(const JobRun& run) { return run.failed && run.error != v1::ERROR_KIND_INFRA; }

bool OnlyTheServiceFailed(const Runs& runs) { return std::ranges::none_of(runs, IsOwnFailure); }

Ruling RuleWithoutPasses(const Runs& runs) {
  if (runs.empty()) return {v1::RERUN_VERDICT_INCONCLUSIVE, "no worker has run it to an end"};
  const std::string failed = FailuresInWords(runs);
  if (OnlyTheServiceFailed(runs)) {
    return {v1::RERUN_VERDICT_INCONCLUSIVE, failed + ", which says nothing of the job itself"};
  }
  if (std::ranges::count_if(runs, IsOwnFailure) == 1) {
    return {v1::RERUN_VERDICT_INCONCLUSIVE,
            failed + ", and one failure of its own is too few to say"};
  }
  const bool one_worker = TallyByWorker(runs).size() == 1;
  return {v1::RERUN_VERDICT_CONSISTENTLY_FAILING,
          absl::StrCat(failed, " and never passed there",
                       one_worker ? "; no other worker has tried it (see --elsewhere)" : "")};
}

Ruling RuleWithFaultOfService(const Runs& runs) {
  return {v1::RERUN_VERDICT_PASSING,
          absl::StrCat(FailuresInWords(runs), " and ", PassesInWords(runs),
                       "; the fault was the service's")};
}

Ruling RuleOnMixedRuns(const Runs& runs, const WorkerRecord& record) {
  const std::string both = absl::StrCat(FailuresInWords(runs), " and ", PassesInWords(runs));
  if (!OneBuildDidBoth(runs)) {
    return {v1::RERUN_VERDICT_INCONCLUSIVE, both + ", but not in the same build"};
  }
  if (FailuresFollowWorker(runs, record)) {
    const std::string others =
        absl::StrCat("; that worker also failed ", Counted(record.failed_alone, "other job"),
                     " that passed elsewhere");
    if (record.failed_alone > 0) return {v1::RERUN_VERDICT_BAD_MACHINE, both + others};
    const char* doubt = "; that worker has no recent pass, but one failure may yet be a flake";
    return {v1::RERUN_VERDICT_BAD_MACHINE, FailuresIn(runs) == 1 ? both + doubt : both};
  }
  if (OnlyTheServiceFailed(runs)) return RuleWithFaultOfService(runs);
  if (!FailureOfLoneWorker(runs)) return {v1::RERUN_VERDICT_FLAKY, both};
  if (FailuresIn(runs) == 1 && record.passed > record.failed_alone) {
    return {v1::RERUN_VERDICT_FLAKY,
            both + "; the worker that failed it passes other jobs, but has run this one only once"};
  }
  return {v1::RERUN_VERDICT_INCONCLUSIVE,
          both + ", which is too few runs to tell a flake from a bad machine"};
}

Ruling Rule(const Runs& runs, const WorkerRecord& record) {
  const size_t failures = FailuresIn(runs);
  if (failures == runs.size()) return RuleWithoutPasses(runs);
  if (failures == 0) return {v1::RERUN_VERDICT_PASSING, PassesInWords(runs)};
  // A pass on another model of device, which may have more memory, clears nobody.
  std::set<std::string> devices;
  for (const JobRun& run : runs) {
    if (run.failed) devices.insert(run.device);
  }
  Runs alike = runs;
  std::erase_if(alike, [&](const JobRun& run) { return !devices.contains(run.device); });
  if (alike.size() > failures) return RuleOnMixedRuns(alike, record);
  if (OnlyTheServiceFailed(runs)) return RuleWithFaultOfService(runs);
  Ruling ruling = RuleWithoutPasses(alike);
  absl::StrAppend(&ruling.explanation, "; it passed only on devices other than ",
                  absl::StrJoin(devices, " and "));
  return ruling;
}

}  // namespace

std::optional<size_t> FailureOfLoneWorker(const Runs& runs) {
  std::optional<size_t> last;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (runs[i].failed) last = i;
  }
  if (!last || FailuresIn(runs) == runs.size()) return std::nullopt;
  const bool alone = std::ranges::all_of(
      runs, [&](const JobRun& run) { return run.failed == (run.machine == runs[*last].machine); });
  return alone ? last : std::nullopt;
}

v1::JobVerdict JudgeRuns(const Runs& runs, const WorkerRecord& record) {
  const Ruling ruling = Rule(runs, record);
  v1::JobVerdict verdict;
  verdict.set_verdict(ruling.verdict);
  verdict.set_explanation(ruling.explanation);
  verdict.set_failures(FailuresIn(runs));
  verdict.set_passes(runs.size() - verdict.failures());
  for (v1::WorkerTally& tally : TallyByWorker(runs)) *verdict.add_workers() = std::move(tally);
  if (ruling.verdict == v1::RERUN_VERDICT_BAD_MACHINE) {
    verdict.set_bad_worker(verdict.workers(0).worker());
  }
  verdict.set_builds_differ(BuildsInWords(runs));
  return verdict;
}

v1::FlakySeries JudgeFlakyRuns(const Runs& runs, const WorkerRecord& record) {
  v1::FlakySeries row;
  row.set_failures(FailuresIn(runs));
  row.set_passes(runs.size() - row.failures());
  for (v1::WorkerTally& tally : TallyByWorker(runs)) *row.add_workers() = std::move(tally);
  const std::string& worst = row.workers(0).worker();
  if (FailuresFollowWorker(runs, record) || FailuresMostlyFollow(row.workers(0), row)) {
    row.set_suspect_worker(worst);
    row.set_pattern("follow " + worst);
  } else if (FailureOfLoneWorker(runs)) {
    row.set_pattern(absl::StrCat("only on ", worst, ", but too few to say"));
  } else if (row.workers_size() == 1) {
    row.set_pattern(absl::StrCat("on ", worst, ", which alone has run it"));
  } else if (row.workers(1).failures() == 0) {
    row.set_pattern(absl::StrCat("on ", worst, ", which also passes it"));
  } else {
    row.set_pattern("spread over " + WorkersOf(runs, true));
  }
  return row;
}

}  // namespace tandem
