#include "core/bisection/commit_selector.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "core/bisection/summary.h"
#include "core/text/display.h"
#include "core/text/text.h"

namespace tandem::bisection {
namespace {

// A commit is skipped after one failed build, two other failures or three infra errors. The good
// commit, the bad commit and any commit that has run before get half as many tries again.
constexpr int kPenaltyToSkip = 6;
constexpr int kPenaltyToSkipImportant = 9;
// Once this many commits of a range are unusable, the gaps between them count as unusable too.
constexpr size_t kMaxSkippedInRow = 16;

int PenaltyFor(v1::StepOutcome outcome) {
  if (outcome == v1::STEP_OUTCOME_BUILD_FAILED) return 6;
  return outcome == v1::STEP_OUTCOME_INFRA ? 2 : 3;
}

}  // namespace

CommitSelector::CommitSelector(const BisectedJob& job, const IsInformative& is_informative)
    : job_(job) {
  for (const v1::BisectionStep* step : job.steps) {
    if (is_informative(*step)) {
      records_[step->head_position()] = {.was_informative = true};
      if (!job.unpaired) records_[step->base_position()] = {.was_informative = true};
      continue;
    }
    Record& record = records_[step->base_failed() ? step->base_position() : step->head_position()];
    record.penalty += PenaltyFor(step->outcome());
    record.last_penalized = step;
  }
}

bool CommitSelector::IsUnusable(uint32_t commit) const {
  const auto found = records_.find(commit);
  if (found == records_.end()) return false;
  const bool important =
      found->second.was_informative || commit == 0 || commit == job_.bad_commit();
  return found->second.penalty >= (important ? kPenaltyToSkipImportant : kPenaltyToSkip);
}

std::optional<uint32_t> CommitSelector::PickBetween(uint32_t low, uint32_t high) const {
  for (const v1::BisectionStep* step : job_.steps) {
    const uint32_t head = step->head_position();
    if (head > low && head < high && !IsUnusable(head)) return head;
  }
  return PickUntried(low, high);
}

// Picks the middle of a gap between unusable commits, because broken commits come in stretches. A
// gap that touches a working commit is preferred to a gap between two broken ones.
std::optional<uint32_t> CommitSelector::PickUntried(uint32_t low, uint32_t high) const {
  std::vector<uint32_t> bounds = {low};
  for (const auto& [commit, record] : records_) {
    if (commit > low && commit < high && IsUnusable(commit)) bounds.push_back(commit);
  }
  const bool only_outer = bounds.size() > kMaxSkippedInRow;
  bounds.push_back(high);
  std::optional<std::tuple<bool, uint32_t, uint32_t>> best;
  for (size_t i = 1; i < bounds.size(); ++i) {
    const uint32_t width = bounds[i] - bounds[i - 1];
    const bool outer = i == 1 || i + 1 == bounds.size();
    if (width < 2 || (only_outer && !outer)) continue;
    best = std::max(best, std::optional(std::tuple(outer, width, bounds[i - 1] + width / 2)));
  }
  return best ? std::optional(std::get<2>(*best)) : std::nullopt;
}

bool CommitSelector::EndIfAnEndIsUnusable(Progress& progress) const {
  for (const uint32_t end : {0U, job_.bad_commit()}) {
    if (!IsUnusable(end)) continue;
    const v1::BisectionStep& step = *records_.at(end).last_penalized;
    progress.state = step.outcome() == v1::STEP_OUTCOME_INFRA ? v1::BISECTION_STATE_FAILED
                                                              : v1::BISECTION_STATE_INCONCLUSIVE;
    progress.reason =
        absl::StrCat(end == 0 ? "the good" : "the bad", " commit ", DescribeUnusableStep(step));
    return true;
  }
  return false;
}

void CommitSelector::Conclude(Progress& progress) const {
  const uint32_t between = progress.first_bad - progress.last_good - 1;
  progress.state = between == 0 ? v1::BISECTION_STATE_FOUND : v1::BISECTION_STATE_RANGE;
  if (between == 0) return;
  const auto& [commit, record] = *records_.upper_bound(progress.last_good);
  progress.reason = absl::StrCat(Counted(between, "commit"), " in this range could not be tested");
  progress.notes.push_back(absl::StrCat("Commit ", ShortCommit(job_.plan->commits(commit).id()),
                                        " ", DescribeUnusableStep(*record.last_penalized)));
}

}  // namespace tandem::bisection
