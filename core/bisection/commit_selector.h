#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "core/bisection/bisected_job.h"

namespace tandem::bisection {

// Picks the commit that a bisection tests next, and skips commits that do not build or run.
class CommitSelector {
 public:
  // Returns whether a step shows the symptom to be present or absent. Any other step adds a
  // penalty to the commit that it failed at.
  using IsInformative = std::function<bool(const v1::BisectionStep&)>;

  CommitSelector(const BisectedJob& job, const IsInformative& is_informative);

  // Returns a usable commit strictly between `low` and `high`, if there is one. The choice stays
  // the same as steps are added, so that a bisection can be replayed from its steps alone.
  std::optional<uint32_t> PickBetween(uint32_t low, uint32_t high) const;

  // Ends the bisection and returns true if the good or the bad commit is unusable.
  bool EndIfAnEndIsUnusable(Progress& progress) const;

  // Ends the bisection with a culprit, or with a range if unusable commits are left in between.
  void Conclude(Progress& progress) const;

 private:
  struct Record {
    // The penalty points since the commit's last informative step.
    int penalty = 0;
    const v1::BisectionStep* last_penalized = nullptr;
    bool was_informative = false;
  };

  bool IsUnusable(uint32_t commit) const;
  std::optional<uint32_t> PickUntried(uint32_t low, uint32_t high) const;

  const BisectedJob& job_;
  std::map<uint32_t, Record> records_;
};

}  // namespace tandem::bisection
