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

struct ExplainedVerdict {
  v1::RerunVerdict verdict;
  std::string explanation;
  std::string bad_worker;
};

size_t CountFailures(const Runs& runs) { return std::ranges::count_if(runs, &JobRun::failed); }

size_t CountNonInfraFailures(const Runs& runs) {
  return std::ranges::count_if(
      runs, [](const JobRun& run) { return run.failed && run.error != v1::ERROR_KIND_INFRA; });
}

// Returns each worker's counts, with the most failures first.
std::vector<v1::WorkerTally> TallyByWorker(const Runs& runs) {
  std::map<std::string, v1::WorkerTally> by_worker;
  for (const JobRun& run : runs) {
    v1::WorkerTally& tally = by_worker[run.worker_key];
    tally.set_worker(run.worker_name);
    tally.set_failures(tally.failures() + (run.failed ? 1 : 0));
    tally.set_passes(tally.passes() + (run.failed ? 0 : 1));
  }
  std::vector<v1::WorkerTally> tallies;
  tallies.reserve(by_worker.size());
  for (auto& [key, tally] : by_worker) tallies.push_back(std::move(tally));
  std::ranges::stable_sort(tallies, std::greater(), &v1::WorkerTally::failures);
  return tallies;
}

std::string FormatTimes(size_t count) {
  return count == 1 ? "once" : absl::StrCat(count, " times");
}

// Names the workers of the failures or of the passes, as in "gpu7" or "3 workers".
std::string DescribeWorkers(const Runs& runs, bool failed) {
  std::map<std::string, std::string> names;
  for (const JobRun& run : runs) {
    if (run.failed == failed) names[run.worker_key] = run.worker_name;
  }
  return names.size() == 1 ? names.begin()->second : Counted(names.size(), "worker");
}

// Returns text such as "failed 2 times on gpu7 (crash)".
std::string DescribeFailures(const Runs& runs) {
  std::set<std::string> kinds;
  for (const JobRun& run : runs) {
    if (run.failed && run.error != v1::ERROR_KIND_UNSPECIFIED) kinds.insert(Word(run.error));
  }
  return absl::StrCat("failed ", FormatTimes(CountFailures(runs)), " on ",
                      DescribeWorkers(runs, true),
                      kinds.empty() ? "" : absl::StrCat(" (", absl::StrJoin(kinds, ", "), ")"));
}

std::string DescribePasses(const Runs& runs) {
  return absl::StrCat("passed ", FormatTimes(runs.size() - CountFailures(runs)), " on ",
                      DescribeWorkers(runs, false));
}

// A run that failed early has no PyTorch version, so it may have had any.
bool PassedAndFailedInOneBuild(const Runs& runs) {
  return std::ranges::any_of(runs, [&](const JobRun& failure) {
    return failure.failed && std::ranges::any_of(runs, [&](const JobRun& pass) {
             return !pass.failed && pass.commit == failure.commit &&
                    (pass.torch.empty() || failure.torch.empty() || pass.torch == failure.torch);
           });
  });
}

// Lists the builds of the runs, or returns "" if all ran in one build.
std::string DescribeBuilds(const Runs& runs) {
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

ExplainedVerdict VerdictWithoutPasses(const Runs& runs) {
  if (runs.empty()) return {v1::RERUN_VERDICT_INCONCLUSIVE, "no worker has finished this job"};
  const std::string failed = DescribeFailures(runs);
  if (CountNonInfraFailures(runs) == 0) {
    return {v1::RERUN_VERDICT_INCONCLUSIVE, failed + "; infra errors say nothing about the job"};
  }
  if (CountNonInfraFailures(runs) == 1) {
    return {v1::RERUN_VERDICT_INCONCLUSIVE,
            failed + "; a verdict needs two failures that are not infra errors, so rerun the job"};
  }
  const bool one_worker = TallyByWorker(runs).size() == 1;
  return {v1::RERUN_VERDICT_CONSISTENTLY_FAILING,
          absl::StrCat(failed, " and never passed there",
                       one_worker ? "; no other worker has tried it (see --elsewhere)" : "")};
}

ExplainedVerdict VerdictWithInfraErrors(const Runs& runs) {
  return {v1::RERUN_VERDICT_PASSING,
          absl::StrCat(DescribeFailures(runs), " and ", DescribePasses(runs),
                       "; infra errors are not the job's fault")};
}

ExplainedVerdict VerdictOfMixedRuns(const Runs& runs, const WorkerRecord& other_jobs) {
  std::string text = absl::StrCat(DescribeFailures(runs), " and ", DescribePasses(runs));
  if (!PassedAndFailedInOneBuild(runs)) {
    return {v1::RERUN_VERDICT_INCONCLUSIVE, text + ", but not in the same build"};
  }
  const bool failed_once = CountFailures(runs) == 1;
  if (const std::optional<std::string> worker = WorkerToBlame(runs, other_jobs)) {
    if (other_jobs.confirmed_failures > 0) {
      absl::StrAppend(&text, "; ", *worker, " also failed ",
                      Counted(other_jobs.confirmed_failures, "other job"),
                      " that passed elsewhere");
    } else if (failed_once) {
      absl::StrAppend(&text, "; ", *worker,
                      " has passed no job lately, but a single failure may still be a flake");
    }
    return {v1::RERUN_VERDICT_BAD_MACHINE, text, *worker};
  }
  if (CountNonInfraFailures(runs) == 0) return VerdictWithInfraErrors(runs);
  const JobRun* failure = FailureOnOnlyOneWorker(runs);
  if (failure == nullptr) return {v1::RERUN_VERDICT_FLAKY, text};
  if (failed_once &&
      other_jobs.passes + other_jobs.counterexamples > other_jobs.confirmed_failures) {
    return {v1::RERUN_VERDICT_FLAKY,
            absl::StrCat(text, "; ", failure->worker_name,
                         " passes other jobs, but has run this job only once")};
  }
  return {v1::RERUN_VERDICT_INCONCLUSIVE,
          text + "; rerun the job again to tell a flake from a bad machine"};
}

ExplainedVerdict ChooseVerdict(const Runs& runs, const WorkerRecord& other_jobs) {
  const size_t failures = CountFailures(runs);
  if (failures == runs.size()) return VerdictWithoutPasses(runs);
  if (failures == 0) return {v1::RERUN_VERDICT_PASSING, DescribePasses(runs)};
  const Runs comparable = RunsOnFailingDevices(runs);
  if (comparable.size() > failures) return VerdictOfMixedRuns(comparable, other_jobs);
  if (CountNonInfraFailures(runs) == 0) return VerdictWithInfraErrors(runs);
  std::set<std::string> devices;
  for (const JobRun& run : comparable) devices.insert(run.device);
  ExplainedVerdict chosen = VerdictWithoutPasses(comparable);
  absl::StrAppend(&chosen.explanation, "; it passed only on devices other than ",
                  absl::StrJoin(devices, " and "));
  return chosen;
}

}  // namespace

Runs RunsOnFailingDevices(Runs runs) {
  std::set<std::string> devices;
  for (const JobRun& run : runs) {
    if (run.failed) devices.insert(run.device);
  }
  std::erase_if(runs, [&](const JobRun& run) { return !devices.contains(run.device); });
  return runs;
}

v1::JobVerdict VerdictOfRuns(const Runs& runs, const WorkerRecord& other_jobs) {
  const ExplainedVerdict chosen = ChooseVerdict(runs, other_jobs);
  v1::JobVerdict verdict;
  verdict.set_verdict(chosen.verdict);
  verdict.set_explanation(chosen.explanation);
  verdict.set_bad_worker(chosen.bad_worker);
  verdict.set_failures(CountFailures(runs));
  verdict.set_passes(runs.size() - verdict.failures());
  for (v1::WorkerTally& tally : TallyByWorker(runs)) *verdict.add_workers() = std::move(tally);
  verdict.set_builds_differ(DescribeBuilds(runs));
  return verdict;
}

v1::FlakySeries SummarizeFlakyRuns(const Runs& runs, const WorkerRecord& other_jobs) {
  v1::FlakySeries row;
  row.set_failures(CountFailures(runs));
  row.set_passes(runs.size() - row.failures());
  for (v1::WorkerTally& tally : TallyByWorker(runs)) *row.add_workers() = std::move(tally);
  const std::string& worst = row.workers(0).worker();
  if (const std::optional<std::string> worker = WorkerToBlame(runs, other_jobs)) {
    row.set_suspect_worker(*worker);
    row.set_pattern("follow " + *worker);
  } else if (FailureOnOnlyOneWorker(runs) != nullptr) {
    row.set_pattern(absl::StrCat("only on ", worst, ", but too few to say"));
  } else if (row.workers_size() == 1) {
    row.set_pattern(absl::StrCat("on ", worst, ", which alone has run it"));
  } else if (row.workers(1).failures() == 0) {
    row.set_pattern(absl::StrCat("on ", worst, ", which also passes it"));
  } else {
    row.set_pattern("spread over " + DescribeWorkers(runs, true));
  }
  return row;
}

}  // namespace tandem
