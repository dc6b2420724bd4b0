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
#include "core/bisection/progress.h"
#include "core/bisection/steps.h"
#include "core/bisection/summary.h"
#include "gmock/gmock.h"

namespace tandem::bisection {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr uint32_t kCommits = 32;

// A simulated repository and fleet, in which a bisection runs to its end.
class Simulation {
 public:
  explicit Simulation(uint32_t seed, uint32_t commits = kCommits) : random_(seed) {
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

  v1::Bisection RunToEnd() {
    for (;;) {
      const Progress progress = ComputeProgress(plan, steps);
      if (!progress.running()) return ToBisection(plan, progress);
      if (progress.probes.empty()) throw std::logic_error("a running bisection has no probes");
      for (const Probe& probe : progress.probes) {
        EXPECT_EQ(probe.head, progress.probes.front().head);
        v1::BisectionStep step = PendingStep(plan, probe);
        RecordOutcome(Run(probe), step);
        *steps.Add() = step;
      }
    }
  }

  v1::BisectionPlan plan;
  Steps steps;

  // The logarithm of the factor by which each commit changes a call's time.
  std::map<uint32_t, double> slowdowns;
  // From this commit on, a share of `failure_rate` of the runs fail.
  uint32_t first_failing = UINT32_MAX;
  double failure_rate = 1;
  v1::ErrorKind failure = v1::ERROR_KIND_ACCURACY;
  bool fails_only_unpaired = false;
  // The index of the job that has the slowdowns and failures above.
  uint32_t changed_job = 0;
  std::set<uint32_t> unbuildable;
  std::set<uint32_t> raising_other_error;
  // A paired run whose commits lie on opposite sides of this commit gives the result below.
  uint32_t output_change = 0;
  v1::Job result_across_change = Failed(v1::ERROR_KIND_ACCURACY, "candidate");
  double infra_rate = 0;
  // The ratio of a timing's true error to the error that its job reports.
  double noise_factor = 1;
  // The index of a step that reports the opposite of the truth.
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
    if (raising_other_error.contains(probe.head)) {
      return Failed(v1::ERROR_KIND_EXCEPTION, "candidate", "A: another");
    }
    if (base < output_change && output_change <= probe.head) return result_across_change;
    const bool wrong = steps.size() == wrong_step;
    const bool affected = probe.job_index == changed_job && !(fails_only_unpaired && probe.base);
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
    slowdown += std::normal_distribution(0.0, noise_factor * probe.precision / 1.96)(random_);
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

std::string CommitId(uint32_t commit) { return absl::StrCat("c", commit); }

struct Score {
  int right = 0;
  int wrong = 0;
  double mean_runs = 0;
};

// Runs many bisections. `plant` gets each simulation and the commit to make its culprit.
template <typename Plant>
Score Simulate(int trials, const Plant& plant) {
  Score score;
  for (int seed = 0; seed < trials; ++seed) {
    Simulation simulation(seed);
    const uint32_t planted = 1 + seed % kCommits;
    plant(simulation, planted);
    const v1::Bisection found = simulation.RunToEnd();
    if (found.has_culprit())
      ++(found.culprit().id() == CommitId(planted) ? score.right : score.wrong);
    score.mean_runs += static_cast<double>(simulation.steps.size()) / trials;
  }
  testing::Test::RecordProperty("score", absl::StrCat(score.right, " right, ", score.wrong,
                                                      " wrong, ", score.mean_runs, " runs"));
  return score;
}

TEST(BisectionTest, FindsASlowdownInFewRuns) {
  const Score score = Simulate(1000, [](Simulation& s, uint32_t at) { s.slowdowns[at] = 0.05; });
  EXPECT_GE(score.right, 995);
  EXPECT_EQ(score.wrong, 0);
  // One run reproduces it, five halve the range, and three confirm the suspect.
  EXPECT_LT(score.mean_runs, 9.5);
}

TEST(BisectionTest, FindsASlowdownWhenIntervalsAreHalfTooNarrow) {
  const Score score = Simulate(1000, [](Simulation& s, uint32_t at) {
    s.slowdowns[at] = 0.05;
    s.noise_factor = 2;
  });
  EXPECT_GE(score.right, 980);
  EXPECT_LE(score.wrong, 5);
}

TEST(BisectionTest, FindsNoCulpritInNoise) {
  const Score score = Simulate(1000, [](Simulation& s, uint32_t) { s.noise_factor = 2; });
  EXPECT_EQ(score.right + score.wrong, 0);
  EXPECT_LT(score.mean_runs, 3);
}

TEST(BisectionTest, TheEffectIsUnbiasedAndItsIntervalHolds) {
  constexpr int kTrials = 1000;
  const double truth = 100 * std::expm1(0.03);
  double mean = 0;
  int held = 0;
  for (int seed = 0; seed < kTrials; ++seed) {
    Simulation simulation(seed);
    simulation.slowdowns[1 + seed % kCommits] = 0.03;
    const v1::Estimate effect = simulation.RunToEnd().slowdown_percent();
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
    Simulation simulation(seed);
    simulation.slowdowns[1 + seed % kCommits] = 0.2;
    simulation.noise_factor = 4;
    const v1::Bisection found = simulation.RunToEnd();
    const v1::Estimate& effect = found.slowdown_percent();
    right += found.culprit().id() == CommitId(1 + seed % kCommits);
    held += effect.low() <= truth && truth <= effect.high();
  }
  RecordProperty("score", absl::StrCat(right, " right, ", held, " held"));
  EXPECT_GE(right, 980);
  EXPECT_GE(held, 930);
}

TEST(BisectionTest, RecoversFromAnySingleWrongStep) {
  for (int step = 0; step < 11; ++step) {
    SCOPED_TRACE(step);
    const auto right = [&](const auto& plant) {
      return Simulate(kCommits, [&](Simulation& s, uint32_t at) {
        s.wrong_step = step;
        plant(s, at);
      });
    };
    EXPECT_EQ(right([](Simulation& s, uint32_t at) { s.slowdowns[at] = 0.05; }).right, kCommits);
    EXPECT_EQ(right([](Simulation& s, uint32_t at) { s.first_failing = at; }).right, kCommits);
    const Score of_nothing = right([](Simulation&, uint32_t) {});
    EXPECT_EQ(of_nothing.right + of_nothing.wrong, 0);
  }
}

TEST(BisectionTest, AStrayFailureIsNoChange) {
  Simulation simulation(1);
  simulation.first_failing = kCommits + 1;
  simulation.wrong_step = 0;
  const v1::Bisection found = simulation.RunToEnd();
  EXPECT_EQ(found.state(), v1::BISECTION_STATE_NOT_REPRODUCED);
  EXPECT_THAT(found.notes(), ElementsAre(HasSubstr("passed 9 of 10 runs")));
}

TEST(BisectionTest, NeverBlamesASpeedup) {
  Simulation faster(1);
  faster.slowdowns[9] = -0.2;
  EXPECT_EQ(faster.RunToEnd().state(), v1::BISECTION_STATE_NOT_REPRODUCED);

  for (const uint32_t speedup : {3, 30}) {
    Simulation both(1);
    both.slowdowns = {{speedup, -0.1}, {20, 0.15}};
    const v1::Bisection found = both.RunToEnd();
    EXPECT_EQ(found.culprit().id(), "c20");
    EXPECT_THAT(found.notes(), ElementsAre(HasSubstr("undid part of this slowdown")));
  }
}

TEST(BisectionTest, DoesNotBlameASlowdownThatWasReverted) {
  const Score score = Simulate(320, [](Simulation& s, uint32_t at) {
    s.slowdowns[at] = 0.05;
    if (at > 20 || at < 10) s.slowdowns.insert({{10, 0.2}, {19, -0.2}});
  });
  EXPECT_GE(score.right, 316);
  EXPECT_EQ(score.wrong, 0);
}

TEST(BisectionTest, DoesNotBlameAnAnswerThatWasChangedOnPurpose) {
  for (const v1::Symptom symptom : {v1::SYMPTOM_UNSPECIFIED, v1::SYMPTOM_ACCURACY}) {
    Simulation simulation(1);
    simulation.plan.set_symptom(symptom);
    simulation.plan.mutable_jobs(0)->mutable_candidate()->mutable_backend()->set_backend(
        "inductor");
    simulation.output_change = 4;
    simulation.first_failing = 21;
    EXPECT_EQ(simulation.RunToEnd().culprit().id(), "c21");
  }
}

TEST(BisectionTest, SaysWhenTheCulpritExplainsOnlyAPart) {
  for (int seed = 0; seed < 50; ++seed) {
    Simulation simulation(seed);
    simulation.slowdowns = {{5, 0.04}, {27, 0.04}};
    const v1::Bisection found = simulation.RunToEnd();
    EXPECT_THAT(found.culprit().id(), testing::AnyOf("c5", "c27"));
    EXPECT_THAT(found.notes(), ElementsAre(HasSubstr("only part")));
  }
}

TEST(BisectionTest, ADriftIsARangeThatHoldsMostOfIt) {
  for (int seed = 0; seed < 50; ++seed) {
    Simulation simulation(seed);
    for (uint32_t commit = 1; commit <= 16; ++commit) simulation.slowdowns[commit] = 0.003;
    const v1::Bisection found = simulation.RunToEnd();
    EXPECT_EQ(found.state(), v1::BISECTION_STATE_RANGE);
    EXPECT_EQ(found.last_good().id(), "c0");
    EXPECT_GE(found.commits_left(), 16);
  }
}

TEST(BisectionTest, FindsAWrongAnswerInFewRuns) {
  const Score score = Simulate(kCommits, [](Simulation& s, uint32_t at) { s.first_failing = at; });
  EXPECT_EQ(score.right, kCommits);
  EXPECT_LT(score.mean_runs, 13);
}

Score SimulateCrashes(double rate) {
  return Simulate(320, [&](Simulation& s, uint32_t at) {
    s.plan.set_symptom(v1::SYMPTOM_CRASH);
    s.failure = v1::ERROR_KIND_CRASH;
    s.first_failing = at;
    s.failure_rate = rate;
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

TEST(BisectionTest, SkipsBrokenCommitsAndRetriesInfraErrors) {
  for (const bool slow : {true, false}) {
    const Score score = Simulate(320, [&](Simulation& s, uint32_t at) {
      for (uint32_t commit = 1; commit < kCommits; ++commit) {
        if (commit == at || commit + 1 == at) continue;
        if (commit % 4 == 0) s.unbuildable.insert(commit);
        if (commit % 4 == 2) s.raising_other_error.insert(commit);
      }
      s.infra_rate = 0.1;
      s.failure = v1::ERROR_KIND_EXCEPTION;
      if (slow) s.slowdowns[at] = 0.05;
      if (!slow) s.first_failing = at;
    });
    EXPECT_GE(score.right, 315);
    EXPECT_EQ(score.wrong, 0);
  }
}

TEST(BisectionTest, ACulpritAmongBrokenCommitsGivesTheirRange) {
  Simulation simulation(1, 4000);
  for (uint32_t commit = 1500; commit < 2600; ++commit) simulation.unbuildable.insert(commit);
  simulation.slowdowns[2222] = 0.05;
  const v1::Bisection found = simulation.RunToEnd();
  EXPECT_EQ(found.state(), v1::BISECTION_STATE_RANGE);
  EXPECT_FALSE(found.has_culprit());
  EXPECT_EQ(found.last_good().id(), "c1499");
  EXPECT_EQ(found.first_bad().id(), "c2600");
  EXPECT_NEAR(found.slowdown_percent().value(), 5.1, 1);
  EXPECT_LT(simulation.steps.size(), 40);
}

TEST(BisectionTest, NeedsBothEnds) {
  Simulation unbuilt(1);
  unbuilt.unbuildable = {0};
  EXPECT_THAT(unbuilt.RunToEnd().summary(),
              HasSubstr("No conclusion: the good commit does not build"));

  Simulation infra_errors(1);
  infra_errors.infra_rate = 1;
  EXPECT_EQ(infra_errors.RunToEnd().state(), v1::BISECTION_STATE_FAILED);

  const Score always_flaky = Simulate(320, [](Simulation& s, uint32_t) {
    s.plan.set_symptom(v1::SYMPTOM_CRASH);
    s.failure = v1::ERROR_KIND_CRASH;
    s.first_failing = 0;
    s.failure_rate = 0.3;
  });
  EXPECT_EQ(always_flaky.right + always_flaky.wrong, 0);
}

TEST(BisectionTest, TheLimitOfRunsLeavesARangeWithTheCulprit) {
  Simulation simulation(1);
  simulation.slowdowns[11] = 0.05;
  simulation.plan.set_max_runs(3);
  const v1::Bisection found = simulation.RunToEnd();
  EXPECT_EQ(simulation.steps.size(), 3);
  EXPECT_THAT(found.summary(), HasSubstr("within 8 commits (c8..c16): the limit"));
}

TEST(BisectionTest, FollowsTheOneJobOfABatchThatChanged) {
  Simulation simulation(1);
  simulation.AddJob("changed");
  simulation.AddJob("other");
  simulation.changed_job = 1;
  simulation.slowdowns[7] = 0.1;
  const v1::Bisection found = simulation.RunToEnd();
  EXPECT_EQ(found.culprit().id(), "c7");
  EXPECT_EQ(found.job().model(), "changed");
  EXPECT_THAT(found.notes(), IsEmpty());
  EXPECT_EQ(std::ranges::count(simulation.steps, "other", &v1::BisectionStep::model), 1);
}

TEST(BisectionTest, FindsAFailureThatOnlyTheJobsOwnBaselineShows) {
  Simulation simulation(1);
  simulation.plan.mutable_jobs(0)->mutable_candidate()->mutable_backend()->set_backend("inductor");
  simulation.fails_only_unpaired = true;
  simulation.first_failing = 12;
  EXPECT_EQ(simulation.RunToEnd().culprit().id(), "c12");

  simulation.steps.Clear();
  simulation.first_failing = 0;
  const v1::Bisection found = simulation.RunToEnd();
  EXPECT_FALSE(found.has_culprit());
  EXPECT_THAT(found.notes(), ElementsAre(HasSubstr("the good commit fails too")));
}

TEST(BisectionTest, ASlowdownIsTimedWithoutTheCheckThatCouldStopIt) {
  const Simulation simulation(1);
  const v1::JobSpec job =
      JobFor(simulation.plan, {v1::STEP_ROLE_NARROW, 0, 0, 5, v1::SYMPTOM_SLOWDOWN, 0.01}, "s1");
  EXPECT_THAT(job.measures(), ElementsAre("performance"));
  EXPECT_EQ(job.baseline().commit(), "c0");
  EXPECT_EQ(job.candidate().commit(), "c5");
  EXPECT_EQ(job.purpose(), "bisection");
}

TEST(BisectionTest, OnlyRunsThatAConclusionRestsOnUseAFreshForkServer) {
  const Simulation simulation(1);
  const auto uses_fresh_server = [&](v1::StepRole role) {
    return JobFor(simulation.plan, {role, 0, 0, 5, v1::SYMPTOM_SLOWDOWN, 0.01}, "s1")
        .baseline()
        .own_server();
  };
  EXPECT_TRUE(uses_fresh_server(v1::STEP_ROLE_REPRODUCE));
  EXPECT_FALSE(uses_fresh_server(v1::STEP_ROLE_NARROW));
  EXPECT_TRUE(uses_fresh_server(v1::STEP_ROLE_CONFIRM));
}

}  // namespace
}  // namespace tandem::bisection
