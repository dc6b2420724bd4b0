#include <cmath>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "core/batch/vocabulary.h"
#include "core/gate/classify.h"
#include "core/gate/equivalence.h"
#include "core/gate/slowdown.h"
#include "core/text/display.h"
#include "core/timing/speedup.h"
#include "gmock/gmock.h"

namespace tandem {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

v1::Job Passed(double speedup = 2, double half_width = 0.005, double baseline_ms = 10) {
  v1::Job job;
  job.set_id("b-1");
  job.set_batch_id("b");
  job.mutable_device()->set_kind("cpu");
  v1::JobSpec& spec = *job.mutable_spec();
  spec.set_model("timm/x");
  spec.mutable_candidate()->mutable_backend()->set_backend("inductor");
  spec.mutable_candidate()->set_commit("head");
  spec.mutable_baseline()->mutable_backend()->set_backend("eager");
  spec.mutable_baseline()->set_commit("head");
  job.set_status(v1::JOB_STATUS_OK);
  v1::Result& result = *job.mutable_result();
  result.set_status(v1::JOB_STATUS_OK);
  result.mutable_accuracy()->set_verdict(v1::VERDICT_PASS);
  result.mutable_speedup()->set_value(speedup);
  result.mutable_speedup()->set_low(speedup * std::exp(-half_width));
  result.mutable_speedup()->set_high(speedup * std::exp(half_width));
  result.mutable_latency_ms()->set_median(baseline_ms / speedup);
  return job;
}

v1::Job Failed(const std::string& message = "RuntimeError: no",
               v1::ErrorKind kind = v1::ERROR_KIND_EXCEPTION) {
  v1::Job job = Passed();
  *job.mutable_result() = ResultOfError(kind, message);
  job.mutable_result()->mutable_error()->set_side("candidate");
  job.set_status(job.result().status());
  return job;
}

class GateTest : public testing::Test {
 public:
  GateTest() {
    context.commit = "head";
    context.terms.set_merge_base("base");
  }

  // Returns a run for each letter: "P" passes and "F" fails.
  static std::vector<v1::Job> Runs(std::string_view outcomes) {
    std::vector<v1::Job> runs;
    for (const char outcome : outcomes) runs.push_back(outcome == 'P' ? Passed() : Failed());
    return runs;
  }
  void Change(const std::vector<v1::Job>& runs) {
    evidence.attempts.clear();
    for (const v1::Job& run : runs) evidence.attempts.push_back({run, "worker"});
    evidence.job = runs.back();
  }
  // Sets the trunk's runs, from the merge base backwards.
  void Trunk(const std::vector<std::string>& commits) {
    evidence.trunk.clear();
    for (uint32_t back = 0; back < commits.size(); ++back) {
      if (!commits[back].empty()) evidence.trunk.push_back({"c", back, Runs(commits[back])});
    }
  }
  void AddEvidenceRuns(RunKind run_kind, const std::vector<v1::Job>& runs) {
    for (const v1::Job& run : runs) evidence.evidence_runs.push_back({run_kind, "", run});
  }
  Classification Evaluate() const { return ClassifyJob(evidence, context); }
  std::string Classes() const {
    std::string classes;
    for (const v1::Finding& finding : Evaluate().findings) classes += Word(finding.finding_class());
    return classes;
  }

  JobEvidence evidence;
  GateContext context;
};

TEST_F(GateTest, AFailureIsClassifiedByTheTrunksRuns) {
  struct Case {
    std::string change;
    std::vector<std::string> trunk;
    std::string expected;
  };
  for (const Case& one : std::vector<Case>{
           {"F", {}, "undetermined"},
           {"F", {"P"}, "new_failure"},
           {"F", {"F"}, "broken_trunk"},
           {"F", {"", "", "F", "P"}, "broken_trunk"},
           {"FP", {"P", "P"}, "new_failure"},
           {"FPFP", {}, "undetermined"},
           {"F", {"P", "FP"}, "flaky"},
           {"FP", {"F"}, "flaky"},
           {"F", {"P", "F", "F", "P"}, "new_failure"},
           {"F", {"P", "F", "P", "F", "P"}, "flaky"},
           {"FFFF", {"FP"}, "new_failure"},
           {"FPFF", {"PPPPPPPPPP", "PPPPPPPPPP", "PF"}, "new_failure"},
       }) {
    Change(Runs(one.change));
    Trunk(one.trunk);
    EXPECT_EQ(Classes(), one.expected) << one.change << testing::PrintToString(one.trunk);
  }
}

TEST_F(GateTest, AnotherFailureOnTheTrunkIsNoExcuse) {
  Change({Failed("KeyError: weight")});
  Trunk({"F"});
  EXPECT_EQ(Classes(), "new_failure");
  Change({Failed("KeyError: weight"), Failed()});
  EXPECT_EQ(Classes(), "new_failure");
}

TEST_F(GateTest, FailuresAreTheSameApartFromNumbersAndFolders) {
  const auto same = [](const std::string& one, const std::string& other) {
    return SameFailure(Failed(one).result(), Failed(other).result());
  };
  EXPECT_TRUE(same("no /tmp/abc/m.py at 0x7f12", "no /var/xyz/m.py at 0x55aa"));
  EXPECT_FALSE(same("no /tmp/abc/m.py", "no /tmp/abc/n.py"));
  EXPECT_FALSE(same("killed by SIGSEGV", "killed by SIGABRT"));
  EXPECT_FALSE(same("aten.conv2d is missing", "aten.max_pool2d is missing"));
}

TEST_F(GateTest, AsksForTheMergeBaseOnceAndThenBelievesIt) {
  Change(Runs("F"));
  Trunk({"", "", "F"});
  const Classification first = Evaluate();
  EXPECT_EQ(first.findings[0].commits_back(), 2);
  ASSERT_THAT(first.wanted, SizeIs(1));
  EXPECT_EQ(first.wanted[0].job.spec().candidate().commit(), "base");
  EXPECT_EQ(first.wanted[0].job.spec().baseline().commit(), "base");

  AddEvidenceRuns(RunKind::kAtMergeBase, Runs("P"));
  EXPECT_EQ(Classes(), "new_failure");
  EXPECT_THAT(Evaluate().wanted, IsEmpty());
}

TEST_F(GateTest, AMergeBaseThatDoesNotBuildSaysNothing) {
  Change(Runs("F"));
  AddEvidenceRuns(RunKind::kAtMergeBase, {Failed("make failed", v1::ERROR_KIND_BUILD)});
  EXPECT_EQ(Classes(), "undetermined");
  EXPECT_THAT(Evaluate().wanted, IsEmpty());
}

TEST_F(GateTest, AJobWhoseBuildIsBrokenOnTheTrunkTooHasStillNotRun) {
  Change({Failed("make failed", v1::ERROR_KIND_BUILD)});
  AddEvidenceRuns(RunKind::kAtMergeBase, {evidence.job});
  EXPECT_EQ(Classes(), "broken_trunk");
  EXPECT_EQ(Evaluate().findings[0].outcome(), v1::GATE_OUTCOME_INCOMPLETE);
}

TEST_F(GateTest, TheChangesOwnFilesAreNotRunAtTheMergeBase) {
  Change(Runs("F"));
  evidence.files_changed = true;
  EXPECT_THAT(Evaluate().wanted, IsEmpty());
}

TEST_F(GateTest, AWorkerIsBlamedOnlyWithARecordAndAPassElsewhere) {
  Change(Runs("FP"));
  Trunk({"P"});
  evidence.attempts[1].worker_key = "other";
  EXPECT_EQ(Classes(), "new_failure");
  evidence.attempts[0].why_worker_is_bad = "is quarantined";
  EXPECT_EQ(Classes(), "flaky");
  evidence.attempts[1].job.mutable_device()->set_name("a larger device");
  EXPECT_EQ(Classes(), "new_failure");
}

TEST_F(GateTest, EachCaseOfASweepHasItsOwnClass) {
  const auto sweep = [](std::string_view outcomes) {
    v1::Job job = Failed();
    job.mutable_spec()->set_model("op/add");
    for (const v1::Job& one : Runs(outcomes)) {
      v1::Result& result = *job.mutable_result()->add_cases() = one.result();
      result.set_shape(std::to_string(job.result().cases_size()));
    }
    return job;
  };
  Change({sweep("FPF")});
  evidence.trunk = {{"c", 1, {sweep("FPP")}}};
  EXPECT_EQ(Classes(), "broken_trunknew_failure");
  const std::vector<EvidenceRun> wanted = Evaluate().wanted;
  ASSERT_THAT(wanted, SizeIs(3));
  EXPECT_EQ(wanted[1].run_kind, RunKind::kPaired);
  EXPECT_THAT(wanted[1].job.spec().shapes(), ElementsAre("2"));
  EXPECT_EQ(wanted[2].run_kind, RunKind::kAtMergeBase);
  EXPECT_THAT(wanted[2].job.spec().shapes(), ElementsAre("3"));
}

TEST_F(GateTest, AShapeThatTheTrunkRanMayNotBecomeUnsupported) {
  const auto sweep_with = [](const v1::Job& second) {
    v1::Job sweep = Passed();
    sweep.mutable_spec()->set_model("op/add");
    (*sweep.mutable_result()->add_cases() = Passed().result()).set_shape("1");
    (*sweep.mutable_result()->add_cases() = second.result()).set_shape("2");
    return sweep;
  };
  const v1::Job partial = sweep_with(Failed("big", v1::ERROR_KIND_UNSUPPORTED));
  Change({partial});
  evidence.trunk = {{"base", 0, {sweep_with(Passed())}}};
  ASSERT_EQ(Classes(), "missing");
  EXPECT_EQ(Evaluate().findings[0].outcome(), v1::GATE_OUTCOME_INCOMPLETE);
  evidence.trunk = {{"base", 0, {partial}}, {"older", 1, {sweep_with(Passed())}}};
  EXPECT_EQ(Evaluate().findings[0].outcome(), v1::GATE_OUTCOME_PASSED);
}

TEST_F(GateTest, ALooseExpectationDoesNotHideANewGraphBreak) {
  const auto with_breaks = [](uint32_t count) {
    v1::Job job = Passed();
    job.mutable_result()->set_graph_breaks(count);
    return job;
  };
  v1::Expectation& expectation = *context.terms.add_expectations();
  expectation.set_graph_breaks(7);
  evidence.trunk = {{"base", 0, {with_breaks(1)}}};
  Change({with_breaks(1)});
  EXPECT_EQ(Classes(), "unexpected_pass");
  Change({with_breaks(2)});
  ASSERT_EQ(Classes(), "regression");
  EXPECT_EQ(Evaluate().findings[0].outcome(), v1::GATE_OUTCOME_BLOCKED);
  expectation.set_graph_breaks(2);
  EXPECT_EQ(Classes(), "");
}

TEST_F(GateTest, FewerBreaksThanATrainingTableHasAreExplained) {
  v1::Expectation& expectation = *context.terms.add_expectations();
  expectation.set_file("inductor_timm_training.csv");
  expectation.set_graph_breaks(7);
  for (const std::string mode : {"inference", "training"}) {
    v1::Job job = Passed();
    job.mutable_spec()->set_mode(mode);
    job.mutable_result()->set_graph_breaks(0);
    Change({job});
    ASSERT_EQ(Classes(), "unexpected_pass");
    EXPECT_EQ(Evaluate().findings[0].evidence().rbegin()->ends_with("--update on a copy."),
              mode == "training");
  }
}

TEST_F(GateTest, ANewRecompileBlocksWithItsLineUntilItsCountIsExpected) {
  const auto recompiling = [](const std::vector<std::string>& guards) {
    v1::Job job = Passed();
    job.mutable_result()->set_recompiles(guards.size());
    auto& events = *job.mutable_result()->mutable_diagnostics()->mutable_recompiles();
    for (const std::string& guard : guards) {
      v1::CompilerEvent& event = *events.add_events();
      event.set_reason(guard);
      event.set_file("model.py");
      event.set_line(events.events_size());
    }
    return job;
  };
  Change({recompiling({"new", "old"})});
  EXPECT_EQ(Classes(), "");
  EXPECT_THAT(Evaluate().notes, ElementsAre(HasSubstr("2 recompiles")));
  EXPECT_EQ(std::ranges::count(Evaluate().wanted, RunKind::kAtMergeBase, &EvidenceRun::run_kind),
            1);

  AddEvidenceRuns(RunKind::kAtMergeBase, {recompiling({"old"})});
  ASSERT_EQ(Classes(), "regression");
  EXPECT_EQ(Evaluate().findings[0].summary(), "2 recompiles, where the merge base base has 1");
  EXPECT_THAT(Evaluate().findings[0].evidence(),
              ElementsAre("model.py:1: new", HasSubstr("--update")));
  context.terms.add_expectations()->set_recompiles(2);
  EXPECT_EQ(Classes(), "");

  context.terms.clear_expectations();
  Change({recompiling({"old"})});
  EXPECT_EQ(Classes(), "");
}

TEST_F(GateTest, MemoryGrowthIsReportedAndDoesNotBlock) {
  Change({Passed()});
  AddEvidenceRuns(RunKind::kPaired, {Passed(1)});
  v1::Result& paired = *evidence.evidence_runs[0].job.mutable_result();
  paired.set_baseline_peak_memory_bytes(100U << 20U);
  paired.set_peak_memory_bytes(104U << 20U);
  EXPECT_TRUE(Evaluate().empty());
  paired.set_peak_memory_bytes(150U << 20U);
  EXPECT_EQ(Classes(), "");
  EXPECT_THAT(Evaluate().notes, ElementsAre(HasSubstr("50% more memory")));
}

TEST_F(GateTest, ASweepsFloorIsForItsMeanAndAShapeMayBeUnsupported) {
  v1::Job sweep = Passed(1.75);
  sweep.mutable_spec()->set_model("op/add");
  for (const v1::Job& one : {Passed(0.9), Passed(3.4), Failed("big", v1::ERROR_KIND_UNSUPPORTED)}) {
    v1::Result& result = *sweep.mutable_result()->add_cases() = one.result();
    result.set_shape(std::to_string(sweep.result().cases_size()));
  }
  Change({sweep});
  context.terms.add_expectations()->set_min_speedup(1.5);
  ASSERT_EQ(Classes(), "missing");
  EXPECT_EQ(Evaluate().findings[0].outcome(), v1::GATE_OUTCOME_PASSED);
  context.terms.add_expectations()->set_min_speedup(2);
  EXPECT_EQ(Classes(), "missingregression");
}

TEST_F(GateTest, AFloorThatTheChangeBrokeIsARegressionEvenBelowTheThreshold) {
  Change({Passed(1.97)});
  Trunk({"P"});
  context.terms.add_expectations()->set_min_speedup(1.99);
  AddEvidenceRuns(RunKind::kPaired, {Passed(0.985)});
  EXPECT_EQ(Classes(), "regression");
  evidence.evidence_runs[0].job = Passed(1);
  EXPECT_EQ(Classes(), "");
}

v1::Job FellBackToEager() {
  v1::Job job = Passed();
  job.mutable_result()->clear_speedup();
  job.mutable_result()->set_fallback("no graph");
  return job;
}

v1::Job ByOldMethod(v1::Job job) {
  job.mutable_result()->mutable_timing()->set_method(0);
  return job;
}

TEST_F(GateTest, AFallbackBlocksOnlyIfTheMergeBaseLacksIt) {
  Change({FellBackToEager()});
  EXPECT_EQ(Classes(), "undetermined");
  EXPECT_THAT(Evaluate().wanted, SizeIs(1));
  Trunk({"P"});
  ASSERT_EQ(Classes(), "new_failure");
  EXPECT_EQ(Evaluate().findings[0].summary(), "it fell back to eager: no graph");
  EXPECT_EQ(Evaluate().findings[0].outcome(), v1::GATE_OUTCOME_BLOCKED);
  EXPECT_THAT(Evaluate().wanted, IsEmpty());

  evidence.trunk[0].runs = {FellBackToEager()};
  context.terms.add_expectations()->set_min_speedup(0.5);
  ASSERT_EQ(Classes(), "broken_trunk");
  EXPECT_EQ(Evaluate().findings[0].outcome(), v1::GATE_OUTCOME_PASSED);
  EXPECT_EQ(Evaluate().findings[0].deviation().message(),
            "it fell back to eager, where a speedup of at least 0.5× is expected");
}

TEST_F(GateTest, AFloorIsNotComparedWithAFigureOfTheOldMethod) {
  Change({Passed(0.8)});
  evidence.trunk = {{"base", 0, {ByOldMethod(Passed(1.06))}}};
  context.terms.add_expectations()->set_min_speedup(1);
  const Classification unchecked = Evaluate();
  ASSERT_EQ(Classes(), "undetermined");
  EXPECT_EQ(unchecked.findings[0].outcome(), v1::GATE_OUTCOME_PASSED);
  EXPECT_THAT(unchecked.findings[0].evidence(0), HasSubstr("was not checked"));
  EXPECT_EQ(std::ranges::count(unchecked.wanted, RunKind::kAtMergeBase, &EvidenceRun::run_kind), 1);

  AddEvidenceRuns(RunKind::kAtMergeBase, {Passed(0.8)});
  EXPECT_EQ(Classes(), "broken_trunk");
  evidence.evidence_runs[0].job = Passed(1.2);
  EXPECT_EQ(Classes(), "regression");
}

TEST_F(GateTest, AChangeOfMethodIsNoSlowdown) {
  v1::Job tuned = Passed(2);
  tuned.mutable_spec()->set_tuning(true);
  v1::Job random = Passed(2);
  (*random.mutable_result()->mutable_conditions())["fallback_random"] = "true";
  Change({Passed(1)});
  for (const v1::Job& other : {ByOldMethod(Passed(2)), tuned, random}) {
    evidence.trunk = {{"base", 0, {other}}};
    EXPECT_EQ(Classes(), "");
    EXPECT_THAT(Evaluate().notes, ElementsAre(HasSubstr("was not checked for a slowdown")));
    ASSERT_THAT(Evaluate().wanted, SizeIs(1));
    EXPECT_EQ(Evaluate().wanted[0].run_kind, RunKind::kPaired);
  }
  AddEvidenceRuns(RunKind::kPaired, std::vector(3, Passed(0.5)));
  EXPECT_EQ(Classes(), "regression");
}

TEST(SameJob, TellsJobsApartByKeepDtype) {
  v1::Job kept = Passed();
  kept.mutable_spec()->add_keep_dtype("1");
  EXPECT_TRUE(SameJob(kept, kept));
  EXPECT_FALSE(SameJob(kept, Passed()));
}

TEST_F(GateTest, AModelThatIsNotFoundAtTheMergeBaseEitherHasStillNotRun) {
  Change({Failed("no such model", v1::ERROR_KIND_NOT_FOUND)});
  AddEvidenceRuns(RunKind::kAtMergeBase, {evidence.job});
  EXPECT_EQ(Evaluate().findings[0].outcome(), v1::GATE_OUTCOME_INCOMPLETE);
}

TEST_F(GateTest, AnAnswerThatCanNoLongerBeCheckedIsANewFailure) {
  v1::Job run = Passed();
  run.mutable_result()->mutable_accuracy()->set_verdict(v1::VERDICT_UNVERIFIABLE);
  Change({run});
  EXPECT_EQ(Classes(), "");
  Trunk({"P"});
  EXPECT_EQ(Classes(), "new_failure");
}

TEST_F(GateTest, APairedRerunOverrulesTheSuspicion) {
  Change({Passed(2 / 1.1)});
  Trunk({"P"});
  EXPECT_EQ(Classes(), "regression");
  ASSERT_THAT(Evaluate().wanted, SizeIs(1));
  const v1::JobSpec paired = Evaluate().wanted[0].job.spec();
  EXPECT_TRUE(IsPairedRun(paired));
  EXPECT_EQ(paired.baseline().commit(), "base");

  AddEvidenceRuns(RunKind::kPaired, {Passed(1)});
  EXPECT_TRUE(Evaluate().empty());
  evidence.evidence_runs[0].job = Passed(1 / 1.08);
  ASSERT_THAT(Evaluate().wanted, SizeIs(1));
  EXPECT_TRUE(Evaluate().wanted[0].job.spec().baseline().own_server());
  AddEvidenceRuns(RunKind::kPaired, std::vector(7, Passed(1)));
  EXPECT_EQ(Classes(), "");
  for (EvidenceRun& evidence_run : evidence.evidence_runs) evidence_run.job = Passed(1 / 1.08);
  ASSERT_EQ(Classes(), "regression");
  EXPECT_NEAR(Evaluate().findings[0].slowdown_percent().value(), 8, 1e-6);
}

TEST_F(GateTest, AnUndecidedSlowdownGetsThirtyPairedRunsAndIsThenInconclusive) {
  Change({Passed()});
  for (const int runs : {1, 1, 1, 2, 3, 4, 8, 10}) {
    EXPECT_THAT(Evaluate().wanted, SizeIs(runs));
    AddEvidenceRuns(RunKind::kPaired, std::vector(runs, Passed(1 / 1.01, 0.25)));
  }
  EXPECT_THAT(Evaluate().wanted, IsEmpty());
  ASSERT_EQ(Classes(), "inconclusive");
  EXPECT_EQ(Evaluate().findings[0].outcome(), v1::GATE_OUTCOME_INCOMPLETE);
  context.terms.set_rule_out(0.1);
  EXPECT_EQ(Classes(), "");
}

TEST_F(GateTest, APairedRunWithoutATimingClearsNothingUnlessTheMergeBaseFails) {
  Change({Passed()});
  AddEvidenceRuns(RunKind::kPaired, {Failed()});
  EXPECT_EQ(Classes(), "inconclusive");
  EXPECT_THAT(Evaluate().wanted, SizeIs(1));
  evidence.evidence_runs[0].job.mutable_result()->mutable_error()->set_side("baseline");
  EXPECT_EQ(Classes(), "");
  EXPECT_THAT(Evaluate().wanted, IsEmpty());
  EXPECT_THAT(Evaluate().notes, ElementsAre(HasSubstr("was not timed against the merge base")));
}

TEST_F(GateTest, ChangedOutputsBlockUnlessTheyAreExpected) {
  Change({Passed()});
  v1::Job paired = Failed("the output differs", v1::ERROR_KIND_ACCURACY);
  *paired.mutable_result()->mutable_speedup() = Passed(1).result().speedup();
  AddEvidenceRuns(RunKind::kPaired, {paired});
  EXPECT_EQ(Classes(), "new_failure");
  context.terms.add_expectations()->set_fails(true);
  for (const v1::Finding& finding : Evaluate().findings) {
    EXPECT_EQ(finding.outcome(), v1::GATE_OUTCOME_PASSED);
  }
}

v1::Job WithChangedOutputs(double speedup) {
  v1::Job paired = Failed("the output differs", v1::ERROR_KIND_ACCURACY);
  *paired.mutable_result()->mutable_speedup() = Passed(speedup).result().speedup();
  *paired.mutable_spec()->mutable_baseline() = paired.spec().candidate();
  paired.mutable_spec()->mutable_baseline()->set_commit("base");
  return paired;
}

TEST_F(GateTest, ChangedOutputsAreAcceptedForOneMergeBase) {
  Change({Passed()});
  AddEvidenceRuns(RunKind::kPaired, std::vector(3, WithChangedOutputs(1)));
  v1::Expectation& entry = *context.terms.add_expectations();
  entry.set_outputs_changed_from("base");
  EXPECT_EQ(Classes(), "expected_failure");
  entry.set_outputs_changed_from("older");
  EXPECT_EQ(Classes(), "new_failure");
}

TEST_F(GateTest, ASideThatIsWrongByItselfIsNotAccepted) {
  v1::Job wrong = WithChangedOutputs(1);
  *wrong.mutable_result()->add_warnings() = MakeWarning("model_changed", "a new buffer");
  Change({wrong});
  context.terms.add_expectations()->set_outputs_changed_from("base");
  EXPECT_EQ(Classes(), "new_failure");
}

TEST_F(GateTest, AJobAgainstTheMergeBaseIsTimedThoughItsOutputsChanged) {
  Change({WithChangedOutputs(0.5)});
  AddEvidenceRuns(RunKind::kRepeat, std::vector(4, WithChangedOutputs(0.5)));
  EXPECT_EQ(Classes(), "new_failureregression");
  context.terms.add_expectations()->set_outputs_changed_from("base");
  EXPECT_EQ(Classes(), "expected_failureregression");
}

TEST_F(GateTest, AcceptedOutputsDoNotExcuseATimingThatFailed) {
  v1::Job untimed = WithChangedOutputs(1);
  untimed.mutable_result()->clear_speedup();
  Change({untimed});
  context.terms.add_expectations()->set_outputs_changed_from("base");
  EXPECT_EQ(Classes(), "expected_failureinconclusive");
}

TEST_F(GateTest, StoredLatenciesProveNothing) {
  Trunk({"P"});
  Change({Passed(1.6, 0.005, 8)});
  EXPECT_EQ(Classes(), "");
  Change({Passed(2, 0.005, 20)});
  EXPECT_EQ(Classes(), "");
  EXPECT_THAT(Evaluate().wanted, SizeIs(1));
}

// Each change has ten timings with honest intervals of 3%.
TEST_F(GateTest, NoiseInStoredSpeedupsSeldomBlocks) {
  constexpr int kChanges = 200;
  constexpr double kHalfWidth = 0.03;
  std::mt19937 random(1);
  std::lognormal_distribution noise(0.0, kHalfWidth / 1.96);
  context.timings = 10;
  int blocked = 0;
  for (int timing = 0; timing < kChanges * context.timings; ++timing) {
    Change({Passed(2 * noise(random), kHalfWidth)});
    evidence.trunk = {{"base", 0, {Passed(2 * noise(random), kHalfWidth)}}};
    blocked += Evaluate().findings.empty() ? 0 : 1;
  }
  EXPECT_LE(blocked, kChanges / 40);
}

// Each run is timed by the real stopping rule, on simulated pairs of processes.
class PairedSimulation : public GateTest {
 public:
  // These are standard deviations. Only sides with interpreters of their own differ between starts.
  struct Scatter {
    double of_pairs = 0.015;
    double of_starts = 0;
  };

  // Returns how many of the changes end in each outcome.
  std::map<v1::GateOutcome, int> Simulate(int changes, int jobs, Scatter scatter, double slowdown) {
    context.timings = jobs;
    Change({Passed()});
    // Drawing from a stock of runs keeps the test quick.
    std::vector<v1::Job> stock(4000);
    std::ranges::generate(stock, [&] { return RunOf(scatter, slowdown); });
    std::uniform_int_distribution<size_t> pick(0, stock.size() - 1);
    std::map<v1::GateOutcome, int> outcomes;
    for (int change = 0; change < changes; ++change) {
      v1::GateOutcome worst = v1::GATE_OUTCOME_PASSED;
      for (int job = 0; job < jobs; ++job) {
        evidence.evidence_runs.clear();
        gate::SpeedVerdict found = gate::CheckSpeed(evidence, context, evidence.job);
        while (found.paired_runs_wanted > 0) {
          while (evidence.evidence_runs.size() < found.paired_runs_wanted) {
            AddEvidenceRuns(RunKind::kPaired, {stock[pick(random_)]});
          }
          found = gate::CheckSpeed(evidence, context, evidence.job);
        }
        if (found.verdict == gate::SpeedVerdict::Kind::kCleared) continue;
        worst = std::max(worst, found.verdict == gate::SpeedVerdict::Kind::kProven
                                    ? v1::GATE_OUTCOME_BLOCKED
                                    : v1::GATE_OUTCOME_INCOMPLETE);
      }
      ++outcomes[worst];
    }
    return outcomes;
  }

  void ExpectFewFalseAlarms(Scatter scatter, bool may_be_inconclusive) {
    for (const int jobs : {1, 10, 100}) {
      const int changes = jobs == 1 ? 10'000 : 1000;
      auto outcomes = Simulate(changes, jobs, scatter, 0);
      const std::string name =
          absl::StrCat(jobs, " jobs, pairs ", scatter.of_pairs, ", starts ", scatter.of_starts);
      RecordProperty(name, absl::StrCat(outcomes[v1::GATE_OUTCOME_BLOCKED], " blocked and ",
                                        outcomes[v1::GATE_OUTCOME_INCOMPLETE], " inconclusive"));
      EXPECT_LE(outcomes[v1::GATE_OUTCOME_BLOCKED], changes / 1000) << name;
      if (may_be_inconclusive) continue;
      EXPECT_LE(outcomes[v1::GATE_OUTCOME_INCOMPLETE], changes / 20) << name;
    }
  }

 private:
  v1::Job RunOf(Scatter scatter, double slowdown) {
    std::normal_distribution normal;
    const double ratio = (1 + slowdown) * std::exp(scatter.of_starts * normal(random_));
    StoppingRule rule(/*precision=*/0.025, /*max_seconds=*/6, /*sequential=*/false);
    while (!rule.JobIsDone()) {
      const double seconds = ratio * std::exp(scatter.of_pairs * normal(random_));
      v1::PairSamples pair;
      for (const bool candidate_first : {false, true}) {
        pair.add_candidate_first(candidate_first);
        pair.add_baseline_seconds(1);
        pair.add_candidate_seconds(static_cast<float>(seconds));
      }
      rule.AddPair(pair, /*seconds=*/0.9);
    }
    v1::Job run = Passed();
    run.mutable_spec()->mutable_baseline()->set_own_server(scatter.of_starts > 0);
    *run.mutable_result()->mutable_speedup() = rule.estimator().Estimate();
    *run.mutable_result()->mutable_timing() = rule.Summary();
    return run;
  }

  std::mt19937 random_{1};
};

TEST_F(PairedSimulation, ScatterBetweenStartsBlocksAtMostOneChangeInAThousand) {
  for (const double scatter : {0.005, 0.02, 0.05}) {
    ExpectFewFalseAlarms({.of_starts = scatter}, /*may_be_inconclusive=*/scatter > 0.02);
  }
}

TEST_F(PairedSimulation, ScatterBetweenPairsBlocksAtMostOneChangeInAThousand) {
  for (const double scatter : {0.015, 0.05}) {
    ExpectFewFalseAlarms({.of_pairs = scatter}, /*may_be_inconclusive=*/false);
  }
}

TEST_F(PairedSimulation, ASlowdownIsBlocked) {
  for (const Scatter scatter : {Scatter{}, Scatter{.of_pairs = 0.05}, Scatter{.of_starts = 0.01}}) {
    for (const auto& [slowdown, minimum] : {std::pair{0.05, 950}, {0.03, 800}}) {
      auto outcomes = Simulate(1000, 1, scatter, slowdown);
      const std::string name =
          absl::StrCat(slowdown, ", pairs ", scatter.of_pairs, ", starts ", scatter.of_starts);
      RecordProperty(name, absl::StrCat(outcomes[v1::GATE_OUTCOME_BLOCKED], " blocked and ",
                                        outcomes[v1::GATE_OUTCOME_PASSED], " passed"));
      EXPECT_GE(outcomes[v1::GATE_OUTCOME_BLOCKED], minimum) << name;
    }
  }
}

TEST(Word, DropsTheEnumsPrefix) {
  EXPECT_EQ(Word(v1::FINDING_CLASS_NEW_FAILURE), "new_failure");
  EXPECT_EQ(Word(v1::GATE_OUTCOME_UNSPECIFIED), "unspecified");
  EXPECT_EQ(Word(static_cast<v1::GateOutcome>(99)), "");
}

}  // namespace
}  // namespace tandem
