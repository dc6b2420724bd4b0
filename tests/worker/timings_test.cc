// Tests when a job has timed enough pairs.

#include "worker/timing/timings.h"

#include <string>

#include "tests/support/helpers.h"

namespace tandem {
namespace {

// Five pairs that differ by ±2% give an interval between ±1% and ±5%.
bool IsDoneAfterFivePairs(const std::string& fields) {
  const auto spec = Proto<v1::JobSpec>("precision: 0.01 max_seconds: 100 " + fields);
  const Timings timings(spec, /*sequential=*/false, /*on_cpu=*/true);
  StoppingRule rule = timings.rule();
  for (const float seconds : {0.98F, 1.02F, 0.98F, 1.02F, 1.0F}) {
    v1::PairSamples pair;
    for (const bool candidate_first : {false, true}) {
      pair.add_candidate_first(candidate_first);
      pair.add_baseline_seconds(1);
      pair.add_candidate_seconds(seconds);
    }
    rule.AddPair(pair, /*seconds=*/1);
  }
  return rule.JobIsDone();
}

TEST(Timings, OnlyAProgramAgainstItselfStopsAtALooserDefaultPrecision) {
  EXPECT_TRUE(IsDoneAfterFivePairs("default_precision: true"));
  EXPECT_FALSE(IsDoneAfterFivePairs(""));
  EXPECT_FALSE(IsDoneAfterFivePairs("default_precision: true calibration: true"));
  EXPECT_FALSE(IsDoneAfterFivePairs("default_precision: true candidate { commit: 'b' }"));
}

}  // namespace
}  // namespace tandem
