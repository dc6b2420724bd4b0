#include "core/bisection/runs.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "core/bisection/wording.h"
#include "core/text/display.h"
#include "core/text/text.h"

namespace tandem::bisection {
namespace {

// A commit is stepped around after one failed build, two other failures or three faults of the
// service. An end, or a commit that has run before, gets half as many again.
constexpr int kStrikesToSkip = 6;
constexpr int kStrikesToGiveUp = 9;
// With so many in a row, those that are left between them are taken to be broken too.
constexpr size_t kMaxSkippedInRow = 16;

int StrikesFor(v1::StepOutcome outcome) {
  if (outcome == v1::STEP_OUTCOME_BUILD_FAILED) return 6;
  return outcome == v1::STEP_OUTCOME_INFRA ? 2 : 3;
}

}  // namespace

Runs::Runs(const Subject& subject, const Answers& answers) : subject_(subject) {
  for (const v1::BisectionStep* step : subject.steps) {
    if (answers(*step)) {
      records_[step->head_position()] = {.answered = true};
      if (!subject.alone) records_[step->base_position()] = {.answered = true};
      continue;
    }
    Record& record = records_[step->base_failed() ? step->base_position() : step->head_position()];
    record.strikes += StrikesFor(step->outcome());
    record.last_strike = step;
  }
}

bool Runs::IsUnusable(uint32_t commit) const {
  const auto found = records_.find(commit);
  if (found == records_.end()) return false;
  const bool valued = found->second.answered || commit == 0 || commit == subject_.last();
  return found->second.strikes >= (valued ? kStrikesToGiveUp : kStrikesToSkip);
}

std::optional<uint32_t> Runs::Between(uint32_t low, uint32_t high) const {
  for (const v1::BisectionStep* step : subject_.steps) {
    const uint32_t head = step->head_position();
    if (head > low && head < high && !IsUnusable(head)) return head;
  }
  return Untried(low, high);
}

// Broken commits come in stretches, so the middle of a gap is a better bet than a neighbour, and a
// gap that touches a working commit better than one between two broken ones.
std::optional<uint32_t> Runs::Untried(uint32_t low, uint32_t high) const {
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

bool Runs::GiveUpOnEnds(Decision& decision) const {
  for (const uint32_t end : {0U, subject_.last()}) {
    if (!IsUnusable(end)) continue;
    const v1::BisectionStep& step = *records_.at(end).last_strike;
    decision.state = step.outcome() == v1::STEP_OUTCOME_INFRA ? v1::BISECTION_STATE_FAILED
                                                              : v1::BISECTION_STATE_INCONCLUSIVE;
    decision.reason = absl::StrCat(end == 0 ? "the good" : "the bad", " commit ", Trouble(step));
    return true;
  }
  return false;
}

void Runs::Conclude(Decision& decision) const {
  const uint32_t between = decision.first_bad - decision.last_good - 1;
  decision.state = between == 0 ? v1::BISECTION_STATE_FOUND : v1::BISECTION_STATE_RANGE;
  if (between == 0) return;
  const auto& [commit, record] = *records_.upper_bound(decision.last_good);
  decision.reason = absl::StrCat(Counted(between, "commit"), " in between could not be tried");
  decision.notes.push_back(absl::StrCat(ShortCommit(subject_.plan->commits(commit).id()), " ",
                                        Trouble(*record.last_strike)));
}

}  // namespace tandem::bisection
