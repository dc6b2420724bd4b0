#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/on_call/verdict.h"
#include "tests/support/helpers.h"

namespace tandem {
namespace {

// Parses runs: "a- b+" is a failure on the worker a and a pass on b, and "a!" is an infra error.
std::vector<JobRun> Runs(std::string_view text) {
  std::vector<JobRun> runs;
  for (const std::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    const std::string worker(word.substr(0, 1));
    runs.push_back({.worker_key = worker,
                    .worker_name = worker,
                    .failed = word[1] != '+',
                    .error = word[1] == '!' ? v1::ERROR_KIND_INFRA : v1::ERROR_KIND_CRASH});
  }
  return runs;
}

TEST(RerunVerdicts, SayNoMoreThanTheRunsShow) {
  struct Case {
    const char* runs;
    WorkerRecord record;
    v1::RerunVerdict verdict;
  };
  const WorkerRecord unknown;
  const WorkerRecord healthy{.passes = 8};
  const WorkerRecord sick{.confirmed_failures = 4, .passes = 1};
  for (const Case& one :
       std::vector<Case>{{"", unknown, v1::RERUN_VERDICT_INCONCLUSIVE},
                         {"a-", unknown, v1::RERUN_VERDICT_INCONCLUSIVE},
                         {"a! b! c!", unknown, v1::RERUN_VERDICT_INCONCLUSIVE},
                         {"a! b! a! b-", unknown, v1::RERUN_VERDICT_INCONCLUSIVE},
                         {"a- b+", unknown, v1::RERUN_VERDICT_INCONCLUSIVE},
                         {"a- a- b+", healthy, v1::RERUN_VERDICT_INCONCLUSIVE},
                         {"a+ b+", unknown, v1::RERUN_VERDICT_PASSING},
                         {"a! a+", unknown, v1::RERUN_VERDICT_PASSING},
                         {"a- a-", unknown, v1::RERUN_VERDICT_CONSISTENTLY_FAILING},
                         {"a- b- b-", sick, v1::RERUN_VERDICT_CONSISTENTLY_FAILING},
                         {"a- a+", sick, v1::RERUN_VERDICT_FLAKY},
                         {"a- b+ b- b+", unknown, v1::RERUN_VERDICT_FLAKY},
                         {"a- b- c+ c+", unknown, v1::RERUN_VERDICT_FLAKY},
                         {"a- b+ b+ b+", healthy, v1::RERUN_VERDICT_FLAKY},
                         {"a- b+ c+", unknown, v1::RERUN_VERDICT_BAD_MACHINE},
                         {"a- b+", sick, v1::RERUN_VERDICT_BAD_MACHINE},
                         {"b+ a- b+ a-", healthy, v1::RERUN_VERDICT_BAD_MACHINE}}) {
    const v1::JobVerdict verdict = VerdictOfRuns(Runs(one.runs), one.record);
    EXPECT_EQ(verdict.verdict(), one.verdict) << one.runs << ": " << verdict.explanation();
    EXPECT_EQ(verdict.bad_worker(), one.verdict == v1::RERUN_VERDICT_BAD_MACHINE ? "a" : "");
  }
}

TEST(RerunVerdicts, WarnWhenOneFailureBlamesAWorker) {
  EXPECT_THAT(VerdictOfRuns(Runs("a- b+ b+"), {}).explanation(), HasSubstr("may still be a flake"));
}

TEST(RerunVerdicts, APassInAnotherBuildIsNoFlake) {
  std::vector<JobRun> runs = Runs("a- a+");
  runs[1].torch = "2.14";
  EXPECT_EQ(VerdictOfRuns(runs, {}).verdict(), v1::RERUN_VERDICT_FLAKY);
  runs[0].torch = "2.13";
  EXPECT_EQ(VerdictOfRuns(runs, {}).verdict(), v1::RERUN_VERDICT_INCONCLUSIVE);
  EXPECT_EQ(VerdictOfRuns(runs, {}).builds_differ(), "PyTorch 2.13 and PyTorch 2.14");
}

TEST(RerunVerdicts, APassOnAnotherModelOfDeviceBlamesNoWorker) {
  std::vector<JobRun> runs = Runs("a- a- b+ b+");
  for (JobRun& run : runs) run.device = run.failed ? "T4" : "H100";
  const v1::JobVerdict verdict = VerdictOfRuns(runs, {});
  EXPECT_EQ(verdict.verdict(), v1::RERUN_VERDICT_CONSISTENTLY_FAILING);
  EXPECT_THAT(verdict.explanation(), HasSubstr("only on devices other than T4"));
}

TEST(RerunVerdicts, ASeriesFailuresFollowAWorkerOnlyIfOthersHadTheChanceToFail) {
  const auto pattern = [](const char* runs) {
    return SummarizeFlakyRuns(Runs(runs), {.passes = 9}).pattern();
  };
  EXPECT_EQ(pattern("a- b+ a- c+"), "follow a");
  EXPECT_EQ(pattern("a- a- a- a- a- a- a+ b+ b+ b+ b+ c+ c+"), "follow a");
  EXPECT_EQ(pattern("a- b+"), "only on a, but too few to say");
  EXPECT_EQ(pattern("a- a+ a- a+ a- a- a-"), "on a, which alone has run it");
  EXPECT_EQ(pattern("a- a+ a- a+ a- a- a- b+"), "on a, which also passes it");
  EXPECT_EQ(pattern("a- a+ b- b+"), "spread over 2 workers");
}

TEST(BadWorker, ScoresFailuresAgainstPassesAndCounterexamples) {
  EXPECT_FALSE(IsBadWorker({.confirmed_failures = 1}));
  EXPECT_TRUE(IsBadWorker({.confirmed_failures = 2}));
  EXPECT_FALSE(IsBadWorker({.confirmed_failures = 2, .passes = 1}));
  EXPECT_TRUE(IsBadWorker({.confirmed_failures = 3, .passes = 1}));
  EXPECT_FALSE(IsBadWorker({.confirmed_failures = 4, .counterexamples = 1}));
  EXPECT_TRUE(IsBadWorker({.confirmed_failures = 5, .counterexamples = 1}));
}

TEST(BadWorker, CountsEachOtherJobOnce) {
  WorkerRecord record;
  for (const char* job : {"a- a- b+ b+", "a+ a+", "a- a+ b+", "b- a+", "a- a-", "a- b-", "b+"}) {
    record.AddJob(Runs(job), Runs("a-")[0]);
  }
  std::vector<JobRun> on_a_larger_device = Runs("a- b+");
  on_a_larger_device[1].device = "H100";
  record.AddJob(on_a_larger_device, on_a_larger_device[0]);
  EXPECT_EQ(record.confirmed_failures, 1);
  EXPECT_EQ(record.passes, 2);
  EXPECT_EQ(record.counterexamples, 1);
}

TEST(BadWorker, RerunAndFlakyBlameTheSameWorker) {
  std::mt19937 random(1);
  for (int sample = 0; sample < 2000; ++sample) {
    std::string text = "a- b+";
    for (int more = random() % 16; more > 0; --more) {
      const bool on_a = random() % 2 == 0;
      const bool fails = (random() % 8 == 0) != on_a;
      absl::StrAppend(&text, on_a ? " a" : " b", fails ? "-" : "+");
    }
    const WorkerRecord record{static_cast<int>(random() % 5), static_cast<int>(random() % 5)};
    EXPECT_EQ(VerdictOfRuns(Runs(text), record).bad_worker(),
              SummarizeFlakyRuns(Runs(text), record).suspect_worker())
        << text;
  }
}

}  // namespace
}  // namespace tandem
