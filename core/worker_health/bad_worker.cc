#include "core/worker_health/bad_worker.h"

#include <algorithm>
#include <map>
#include <ranges>

namespace tandem {

void WorkerRecord::AddJob(const std::vector<JobRun>& runs, const JobRun& suspect) {
  const auto any_run = [&](bool here, bool failed) {
    return std::ranges::any_of(runs, [&](const JobRun& run) {
      // A pass on another model of device proves nothing: that device may have more memory.
      return (run.worker_key == suspect.worker_key) == here && run.failed == failed &&
             (here || failed || run.device == suspect.device);
    });
  };
  if (any_run(/*here=*/true, /*failed=*/false)) {
    ++(any_run(/*here=*/false, /*failed=*/true) ? counterexamples : passes);
  } else if (any_run(/*here=*/true, /*failed=*/true) && any_run(/*here=*/false, /*failed=*/false)) {
    ++confirmed_failures;
  }
}

bool IsBadWorker(const WorkerRecord& record) {
  return record.confirmed_failures - record.passes - 3 * record.counterexamples >= 2;
}

const JobRun* FailureOnOnlyOneWorker(const std::vector<JobRun>& runs) {
  const auto newest_first = std::views::reverse(runs);
  const auto last = std::ranges::find_if(newest_first, &JobRun::failed);
  if (last == newest_first.end() || std::ranges::all_of(runs, &JobRun::failed)) return nullptr;
  const bool alone = std::ranges::all_of(
      runs, [&](const JobRun& run) { return run.failed == (run.worker_key == last->worker_key); });
  return alone ? &*last : nullptr;
}

std::optional<std::string> WorkerToBlame(const std::vector<JobRun>& runs,
                                         const WorkerRecord& other_jobs) {
  // The suspect is the worker with the most failures.
  std::map<std::string, int> failures_by_worker;
  const JobRun* suspect = nullptr;
  int failures = 0;
  for (const JobRun& run : runs) {
    if (!run.failed || ++failures_by_worker[run.worker_key] <= failures) continue;
    suspect = &run;
    ++failures;
  }
  if (suspect == nullptr) return std::nullopt;

  WorkerRecord record;
  int passes_elsewhere = 0;
  for (const JobRun& run : runs) {
    const bool here = run.worker_key == suspect->worker_key;
    if (!here && !run.failed) ++passes_elsewhere;
    if (here ? !run.failed : run.failed) ++record.counterexamples;
  }
  // Each pass elsewhere confirms one failure. A single failure can be confirmed twice.
  record.confirmed_failures = std::min(passes_elsewhere, std::max(failures, 2));
  // Repeated failures stand on their own, because a worker can be bad for just one job.
  bool bad = failures > 1 && IsBadWorker(record);
  if (FailureOnOnlyOneWorker(runs) != nullptr) {
    bad |= IsBadWorker({record.confirmed_failures + other_jobs.confirmed_failures,
                        other_jobs.passes, other_jobs.counterexamples});
  }
  return bad ? std::optional(suspect->worker_name) : std::nullopt;
}

}  // namespace tandem
