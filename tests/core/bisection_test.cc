#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/batch/vocabulary.h"
#include "core/bisection/search.h"
#include "core/bisection/steps.h"
#include "core/bisection/wording.h"
#include "gmock/gmock.h"

namespace tandem::bisection {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr uint32_t kCommits = 32;

// A repository and a fleet, in which a search runs to its end.
class World {
 public:
  explicit World(uint32_t seed, uint32_t commits = kCommits) : random_(seed) {
    for (uint32_t i = 0; i <= commits; ++i) plan.add_commits()->set_id(absl::StrCat("c", i));
    AddJob("m");
    plan.set_threshold(0.02);
    plan.set_max_runs(100);
  }

  void AddJob(const std::string& model) {
    v1::JobSpec& job = *plan.add_jobs();
    job.set_model(model);
    job.set_precision(0.007);
    job.mutable_candidate()->mutable_backend()->set_backend("eager");
    *job.mutable_baseline() = job.candidate();
  }

  v1::Bisection Search() {
    for (;;) {
      const Decision decision = Decide(plan, steps);
      if (!decision.running()) return Describe(plan, decision);
      if (decision.probes.empty()) throw std::logic_error("a running search asks for nothing");
      for (const Probe& probe : decision.probes) {
        EXPECT_EQ(probe.head, decision.probes.front().head);
        v1::BisectionStep step = PendingStep(plan, probe);
        RecordOutcome(Run(probe), step);
        *steps.Add() = step;
      }
    }
  }

  v1::BisectionPlan plan;
  Steps steps;

  // By commit: the logarithm of what it does to a call's time.
  std::map<uint32_t, double> slowdowns;
  // From this commit on, so many of the runs fail.
  uint32_t first_failing = UINT32_MAX;
  double failure_rate = 1;
  v1::ErrorKind failure = v1::ERROR_KIND_ACCURACY;
  bool fails_only_alone = false;
  // The job that all of this happens to.
  uint32_t changed_job = 0;
  std::set<uint32_t> unbuildable;
  std::set<uint32_t> raising_otherwise;
  // Pairs across this commit fail with this error.
  uint32_t watershed = 0;
  v1::Job across = Failed(v1::ERROR_KIND_ACCURACY, "candidate");
  double infra_rate = 0;
  // The true error over that which a job admits to.
  double understatement = 1;
  // This step finds the opposite of the truth.
  int wrong_step = -1;

 private:
  bool Chance(double rate) { return std::bernoulli_distribution(rate)(random_); }

  static v1::Job Failed(v1::ErrorKind kind, const char* side, const char* message = "A: b") {
    v1::Job job;
    job.set_attempts(1);
    job.set_status(v1::JOB_STATUS_FAILED);
    *job.mutable_result() = ResultOfError(kind, message);
    job.mutable_result()->mutable_error()->set_side(side);
    return job;
  }

  v1::Job Run(const Probe& probe) {
    const uint32_t base = probe.base.value_or(probe.head);
    if (Chance(infra_rate)) return Failed(v1::ERROR_KIND_INFRA, "");
    if (unbuildable.contains(base)) return Failed(v1::ERROR_KIND_BUILD, "baseline");
    if (unbuildable.contains(probe.head)) return Failed(v1::ERROR_KIND_BUILD, "candidate");
    if (raising_otherwise.contains(probe.head)) {
      return Failed(v1::ERROR_KIND_EXCEPTION, "candidate", "A: another");
    }
    if (base < watershed && watershed <= probe.head) return across;
    const bool wrong = steps.size() == wrong_step;
    const bool affected = probe.job == changed_job && !(fails_only_alone && probe.base);
    if (affected && first_failing != UINT32_MAX) {
      if (failure != v1::ERROR_KIND_ACCURACY && base >= first_failing && Chance(failure_rate)) {
        return Failed(failure, "baseline");
      }
      if ((probe.head >= first_failing && Chance(failure_rate)) != wrong) {
        return Failed(failure, "candidate");
      }
    }
    double slowdown = 0;
    for (const auto& [commit, size] : slowdowns) {
      if (affected && commit > base && commit <= probe.head) slowdown += size;
    }
    if (wrong && first_failing == UINT32_MAX) slowdown = slowdown == 0 ? 0.05 : 0;
    slowdown += std::normal_distribution(0.0, understatement * probe.precision / 1.96)(random_);
    v1::Job job;
    job.set_status(v1::JOB_STATUS_OK);
    v1::Estimate& speedup = *job.mutable_result()->mutable_speedup();
    speedup.set_value(std::exp(-slowdown));
    speedup.set_low(std::exp(-slowdown - probe.precision));
    speedup.set_high(std::exp(-slowdown + probe.precision));
    return job;
  }

  std::mt19937 random_;
};

std::string Name(uint32_t commit) { return absl::StrCat("c", commit); }

struct Score {
  int right = 0;
  int wrong = 0;
  double mean_runs = 0;
};

// `plant` is given a world and the commit that is to be found.
template <typename Plant>
Score Simulate(int trials, const Plant& plant) {
  Score score;
  for (int seed = 0; seed < trials; ++seed) {
    World world(seed);
    const uint32_t planted = 1 + seed % kCommits;
    plant(world, planted);
    const v1::Bisection found = world.Search();
    if (found.has_culprit()) ++(found.culprit().id() == Name(planted) ? score.right : score.wrong);
    score.mean_runs += static_cast<double>(world.steps.size()) / trials;
  }
  testing::Test::RecordProperty("score", absl::StrCat(score.right, " right, ", score.wrong,
                                                      " wrong, ", score.mean_runs, " runs"));
  return score;
}

TEST(BisectionTest, FindsASlowdownInFewRuns) {
  const Score score = Simulate(1000, [](World& w, uint32_t at) { w.slowdowns[at] = 0.05; });
  EXPECT_GE(score.right, 995);
  EXPECT_EQ(score.wrong, 0);
  // One run reproduces it, five halve the range, and three confirm the suspect.
  EXPECT_LT(score.mean_runs, 9.5);
}

TEST(BisectionTest, FindsASlowdownWhenIntervalsAreHalfTooNarrow) {
  const Score score = Simulate(1000, [](World& w, uint32_t at) {
    w.slowdowns[at] = 0.05;
    w.understatement = 2;
  });
  EXPECT_GE(score.right, 980);
  EXPECT_LE(score.wrong, 5);
}

TEST(BisectionTest, BlamesNobodyForNoise) {
  const Score score = Simulate(1000, [](World& w, uint32_t) { w.understatement = 2; });
  EXPECT_EQ(score.right + score.wrong, 0);
  EXPECT_LT(score.mean_runs, 3);
}

TEST(BisectionTest, TheEffectIsUnbiasedAndItsIntervalHolds) {
  constexpr int kTrials = 1000;
  const double truth = 100 * std::expm1(0.03);
  double mean = 0;
  int held = 0;
  for (int seed = 0; seed < kTrials; ++seed) {
    World world(seed);
    world.slowdowns[1 + seed % kCommits] = 0.03;
    const v1::Estimate effect = world.Search().slowdown_percent();
    mean += effect.value() / kTrials;
    held += effect.low() <= truth && truth <= effect.high();
  }
  EXPECT_NEAR(mean, truth, 0.05);
  EXPECT_GE(held, 940);
}

TEST(BisectionTest, TheCulpritAndItsIntervalHoldWhenRunsScatterMoreThanTheyState) {
  const double truth = 100 * std::expm1(0.2);
  int right = 0;
  int held = 0;
  for (int seed = 0; seed < 1000; ++seed) {
    World world(seed);
    world.slowdowns[1 + seed % kCommits] = 0.2;
    world.understatement = 4;
    const v1::Bisection found = world.Search();
    const v1::Estimate& effect = found.slowdown_percent();
    right += found.culprit().id() == Name(1 + seed % kCommits);
    held += effect.low() <= truth && truth <= effect.high();
  }
  RecordProperty("score", absl::StrCat(right, " right, ", held, " held"));
  EXPECT_GE(right, 980);
  EXPECT_GE(held, 930);
}

TEST(BisectionTest, AnyOneWrongStepIsPutRight) {
  for (int step = 0; step < 11; ++step) {
    SCOPED_TRACE(step);
    const auto right = [&](const auto& plant) {
      return Simulate(kCommits, [&](World& w, uint32_t at) {
        w.wrong_step = step;
        plant(w, at);
      });
    };
    EXPECT_EQ(right([](World& w, uint32_t at) { w.slowdowns[at] = 0.05; }).right, kCommits);
    EXPECT_EQ(right([](World& w, uint32_t at) { w.first_failing = at; }).right, kCommits);
    const Score of_nothing = right([](World&, uint32_t) {});
    EXPECT_EQ(of_nothing.right + of_nothing.wrong, 0);
  }
}

TEST(BisectionTest, AStrayFailureIsNoChange) {
  World world(1);
  world.first_failing = kCommits + 1;
  world.wrong_step = 0;
  const v1::Bisection found = world.Search();
  EXPECT_EQ(found.state(), v1::BISECTION_STATE_NOT_REPRODUCED);
  EXPECT_THAT(found.notes(), ElementsAre(HasSubstr("passed 9 of 10 runs")));
}

TEST(BisectionTest, NeverBlamesASpeedup) {
  World faster(1);
  faster.slowdowns[9] = -0.2;
  EXPECT_EQ(faster.Search().state(), v1::BISECTION_STATE_NOT_REPRODUCED);

  for (const uint32_t speedup : {3, 30}) {
    World both(1);
    both.slowdowns = {{speedup, -0.1}, {20, 0.15}};
    const v1::Bisection found = both.Search();
    EXPECT_EQ(found.culprit().id(), "c20");
    EXPECT_THAT(found.notes(), ElementsAre(HasSubstr("won some of that back")));
  }
}

TEST(BisectionTest, DoesNotBlameASlowdownThatWasReverted) {
  const Score score = Simulate(320, [](World& w, uint32_t at) {
    w.slowdowns[at] = 0.05;
    if (at > 20 || at < 10) w.slowdowns.insert({{10, 0.2}, {19, -0.2}});
  });
  EXPECT_GE(score.right, 316);
  EXPECT_EQ(score.wrong, 0);
}

TEST(BisectionTest, DoesNotBlameAnAnswerThatWasChangedOnPurpose) {
  for (const v1::Symptom symptom : {v1::SYMPTOM_UNSPECIFIED, v1::SYMPTOM_ACCURACY}) {
    World world(1);
    world.plan.set_symptom(symptom);
    world.plan.mutable_jobs(0)->mutable_candidate()->mutable_backend()->set_backend("inductor");
    world.watershed = 4;
    world.first_failing = 21;
    EXPECT_EQ(world.Search().culprit().id(), "c21");
  }
}

TEST(BisectionTest, SaysWhenTheCulpritExplainsOnlyAPart) {
  for (int seed = 0; seed < 50; ++seed) {
    World world(seed);
    world.slowdowns = {{5, 0.04}, {27, 0.04}};
    const v1::Bisection found = world.Search();
    EXPECT_THAT(found.culprit().id(), testing::AnyOf("c5", "c27"));
    EXPECT_THAT(found.notes(), ElementsAre(HasSubstr("only part")));
  }
}

TEST(BisectionTest, ADriftIsARangeThatHoldsMostOfIt) {
  for (int seed = 0; seed < 50; ++seed) {
    World world(seed);
    for (uint32_t commit = 1; commit <= 16; ++commit) world.slowdowns[commit] = 0.003;
    const v1::Bisection found = world.Search();
    EXPECT_EQ(found.state(), v1::BISECTION_STATE_RANGE);
    EXPECT_EQ(found.last_good().id(), "c0");
    EXPECT_GE(found.commits_left(), 16);
  }
}

TEST(BisectionTest, FindsAWrongAnswerInFewRuns) {
  const Score score = Simulate(kCommits, [](World& w, uint32_t at) { w.first_failing = at; });
  EXPECT_EQ(score.right, kCommits);
  EXPECT_LT(score.mean_runs, 13);
}

Score SimulateCrashes(double rate) {
  return Simulate(320, [&](World& w, uint32_t at) {
    w.plan.set_symptom(v1::SYMPTOM_CRASH);
    w.failure = v1::ERROR_KIND_CRASH;
    w.first_failing = at;
    w.failure_rate = rate;
  });
}

TEST(BisectionTest, FindsACrashInHalfOfTheRuns) {
  const Score score = SimulateCrashes(0.5);
  EXPECT_GE(score.right, 304);
  EXPECT_LE(score.wrong, 6);
}

TEST(BisectionTest, SeldomBlamesTheWrongCommitForARareCrash) {
  const Score score = SimulateCrashes(0.25);
  EXPECT_GE(score.right, 140);
  EXPECT_LE(score.wrong, 8);
}

TEST(BisectionTest, StepsAroundBrokenCommitsAndFaults) {
  for (const bool slow : {true, false}) {
    const Score score = Simulate(320, [&](World& w, uint32_t at) {
      for (uint32_t commit = 1; commit < kCommits; ++commit) {
        if (commit == at || commit + 1 == at) continue;
        if (commit % 4 == 0) w.unbuildable.insert(commit);
        if (commit % 4 == 2) w.raising_otherwise.insert(commit);
      }
      w.infra_rate = 0.1;
      w.failure = v1::ERROR_KIND_EXCEPTION;
      if (slow) w.slowdowns[at] = 0.05;
      if (!slow) w.first_failing = at;
    });
    EXPECT_GE(score.right, 315);
    EXPECT_EQ(score.wrong, 0);
  }
}

TEST(BisectionTest, ACulpritAmongBrokenCommitsGivesTheirRange) {
  World world(1, 4000);
  for (uint32_t commit = 1500; commit < 2600; ++commit) world.unbuildable.insert(commit);
  world.slowdowns[2222] = 0.05;
  const v1::Bisection found = world.Search();
  EXPECT_EQ(found.state(), v1::BISECTION_STATE_RANGE);
  EXPECT_FALSE(found.has_culprit());
  EXPECT_EQ(found.last_good().id(), "c1499");
  EXPECT_EQ(found.first_bad().id(), "c2600");
  EXPECT_NEAR(found.slowdown_percent().value(), 5.1, 1);
  EXPECT_LT(world.steps.size(), 40);
}

TEST(BisectionTest, NeedsBothEnds) {
  World unbuilt(1);
  unbuilt.unbuildable = {0};
  EXPECT_THAT(unbuilt.Search().summary(),
              HasSubstr("No conclusion: the good commit does not build"));

  World unserved(1);
  unserved.infra_rate = 1;
  EXPECT_EQ(unserved.Search().state(), v1::BISECTION_STATE_FAILED);

  const Score always_flaky = Simulate(320, [](World& w, uint32_t) {
    w.plan.set_symptom(v1::SYMPTOM_CRASH);
    w.failure = v1::ERROR_KIND_CRASH;
    w.first_failing = 0;
    w.failure_rate = 0.3;
  });
  EXPECT_EQ(always_flaky.right + always_flaky.wrong, 0);
}

TEST(BisectionTest, TheLimitOfRunsLeavesARangeWithTheCulprit) {
  World world(1);
  world.slowdowns[11] = 0.05;
  world.plan.set_max_runs(3);
  const v1::Bisection found = world.Search();
  EXPECT_EQ(world.steps.size(), 3);
  EXPECT_THAT(found.summary(), HasSubstr("within 8 commits, after c8 up to c16: the limit"));
}

TEST(BisectionTest, FollowsTheOneJobOfABatchThatChanged) {
  World world(1);
  world.AddJob("changed");
  world.AddJob("other");
  world.changed_job = 1;
  world.slowdowns[7] = 0.1;
  const v1::Bisection found = world.Search();
  EXPECT_EQ(found.culprit().id(), "c7");
  EXPECT_EQ(found.job().model(), "changed");
  EXPECT_THAT(found.notes(), IsEmpty());
  EXPECT_EQ(std::ranges::count(world.steps, "other", &v1::BisectionStep::model), 1);
}

TEST(BisectionTest, FindsAFailureThatOnlyTheJobsOwnBaselineShows) {
  World world(1);
  world.plan.mutable_jobs(0)->mutable_candidate()->mutable_backend()->set_backend("inductor");
  world.fails_only_alone = true;
  world.first_failing = 12;
  EXPECT_EQ(world.Search().culprit().id(), "c12");

  world.steps.Clear();
  world.first_failing = 0;
  const v1::Bisection found = world.Search();
  EXPECT_FALSE(found.has_culprit());
  EXPECT_THAT(found.notes(), ElementsAre(HasSubstr("the good commit fails too")));
}

TEST(BisectionTest, ASlowdownIsTimedWithoutTheCheckThatCouldStopIt) {
  const World world(1);
  const v1::JobSpec job =
      JobFor(world.plan, {v1::STEP_ROLE_NARROW, 0, 0, 5, v1::SYMPTOM_SLOWDOWN, 0.01}, "s1");
  EXPECT_THAT(job.measures(), ElementsAre("performance"));
  EXPECT_EQ(job.baseline().commit(), "c0");
  EXPECT_EQ(job.candidate().commit(), "c5");
  EXPECT_EQ(job.purpose(), "bisection");
}

TEST(BisectionTest, OnlyRunsThatAConclusionRestsOnStartTheirServersAfresh) {
  const World world(1);
  const auto afresh = [&](v1::StepRole role) {
    return JobFor(world.plan, {role, 0, 0, 5, v1::SYMPTOM_SLOWDOWN, 0.01}, "s1")
        .baseline()
        .own_server();
  };
  EXPECT_TRUE(afresh(v1::STEP_ROLE_REPRODUCE));
  EXPECT_FALSE(afresh(v1::STEP_ROLE_NARROW));
  EXPECT_TRUE(afresh(v1::STEP_ROLE_CONFIRM));
}

}  // namespace
}  // namespace tandem::bisection
