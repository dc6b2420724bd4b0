#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/bisection/decision.h"

namespace tandem::bisection {

// One of a plan's jobs, run in one way.
struct Subject {
  const v1::BisectionPlan* plan = nullptr;
  uint32_t job = 0;
  // It runs in one build against its own baseline, instead of against the good commit.
  bool alone = false;
  std::vector<const v1::BisectionStep*> steps;

  // The bad commit's place.
  uint32_t last() const { return plan->commits_size() - 1; }
  bool OutOfRuns() const { return steps.size() >= plan->max_runs(); }
};

// Which commits have been run, and which cannot be: what both kinds of search steer by.
class Runs {
 public:
  // Whether a step says anything of the symptom. If not, it counts against one of its commits.
  using Answers = std::function<bool(const v1::BisectionStep&)>;

  Runs(const Subject& subject, const Answers& answers);

  // The commit to judge next between these two, if any can be run. It stays the same as further
  // steps are added, so that a search can be retraced from its steps alone.
  std::optional<uint32_t> Between(uint32_t low, uint32_t high) const;

  // Ends the search if one of its ends cannot be run.
  bool GiveUpOnEnds(Decision& decision) const;

  // Ends it with the culprit, or with a range if commits that cannot be run lie in between.
  void Conclude(Decision& decision) const;

 private:
  struct Record {
    // Since it last gave an answer.
    int strikes = 0;
    const v1::BisectionStep* last_strike = nullptr;
    bool answered = false;
  };

  bool IsUnusable(uint32_t commit) const;
  std::optional<uint32_t> Untried(uint32_t low, uint32_t high) const;

  const Subject& subject_;
  std::map<uint32_t, Record> records_;
};

}  // namespace tandem::bisection
