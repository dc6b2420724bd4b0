#include "absl/strings/str_cat.h"
#include "tests/server/coordinator_fixture.h"

namespace tandem {
namespace {

constexpr const char* kInfra = "result {status: JOB_STATUS_FAILED error {kind: ERROR_KIND_INFRA}}";

class SchedulingTest : public CoordinatorTest {
 protected:
  // Runs the next job, and returns the job's model.
  std::string RunOne(absl::Duration length = absl::Seconds(10)) {
    const v1::Lease lease = Acquire("w");
    now_ += length;
    EXPECT_EQ(FinishWith(lease, absl::StrCat("result {status: JOB_STATUS_OK time_spent {total: ",
                                             absl::ToDoubleSeconds(length), "}}")),
              absl::OkStatus());
    return lease.spec().model();
  }

  v1::WorkerState StateOf(const std::string& worker) {
    for (const auto& status : coordinator_->WithLock(std::mem_fn(&Scheduler::ViewWorkers))) {
      if (status.worker().name() == worker) return status.state();
    }
    return v1::WORKER_STATE_UNSPECIFIED;
  }
};

TEST_F(SchedulingTest, ARerunGoesAheadOfEverythingAndANightlyLast) {
  const std::string old = Submit("spec {models: 'old' priority: 'low'}");
  ASSERT_OK(FinishWith(Acquire("w"), kFails));
  Submit("spec {models: 'nightly' priority: 'LOW'}");
  Submit("spec {models: 'normal'}");
  Submit("spec {models: 'high' priority: 'high'}");
  EXPECT_EQ(Rerun(old, "failed: true"), 1);
  Restart();
  for (const char* model : {"old", "high", "normal", "nightly"}) EXPECT_EQ(RunOne(), model);
}

TEST_F(SchedulingTest, SubmittersGetEqualTimeOnOneWorker) {
  Submit("spec {models: 'long' repeats: 50}", "a");
  Submit("spec {models: 'short' repeats: 50}", "b");
  std::map<std::string, int> seconds;
  for (int i = 0; i < 40; ++i) {
    const v1::Lease lease = Acquire("w");
    const int length = lease.spec().model() == "long" ? 40 : 10;
    now_ += absl::Seconds(length);
    seconds[lease.spec().model()] += length;
    Finish(lease);
  }
  EXPECT_NEAR(seconds["long"], seconds["short"], 40);
}

TEST_F(SchedulingTest, SubmittersGetEqualNumbersOfWorkers) {
  Submit("spec {models: 'a' repeats: 50}", "a");
  Submit("spec {models: 'b' repeats: 50}", "b");
  int of_a = 0;
  for (int i = 0; i < 10; ++i) of_a += Acquire(absl::StrCat(i)).spec().model() == "a" ? 1 : 0;
  EXPECT_EQ(of_a, 5);
}

TEST_F(SchedulingTest, LowPriorityIsNotStarvedAndThenYieldsAgain) {
  Submit("spec {models: 'urgent' repeats: 50 priority: 'urgent'}", "a");
  Submit("spec {models: 'low' repeats: 5 priority: 'low'}", "b");
  for (int i = 0; i < 9; ++i) EXPECT_EQ(RunOne(absl::Minutes(10)), "urgent");
  EXPECT_EQ(RunOne(), "low");
  EXPECT_EQ(RunOne(), "urgent");
}

TEST_F(SchedulingTest, LongJobsGoFirstAndTheFinishTimeIsForecast) {
  const char* batch = "spec {models: ['a', 'b', 'c']}";
  const std::string first = Submit(batch);
  const auto time_left = [&](const std::string& id) {
    return coordinator_->WithLock([&](Scheduler& scheduler) { return scheduler.TimeToFinish(id); });
  };
  EXPECT_EQ(time_left(first), std::nullopt);
  for (const int seconds : {5, 20, 10}) RunOne(absl::Seconds(seconds));
  const std::string second = Submit(batch);
  const std::string third = Submit(batch);
  EXPECT_EQ(time_left(second), absl::Seconds(35));
  EXPECT_EQ(time_left(third), absl::Seconds(70));
  for (const char* model : {"b", "c", "a"}) EXPECT_EQ(RunOne(), model);
}

TEST_F(SchedulingTest, OfTwoIdleWorkersTheOneThatHasUsedTheEnvironmentGetsTheJob) {
  const char* batch = "spec {models: 'a' environment: 'nightly'}";
  Submit(batch);
  Finish(Acquire("z"));
  const auto cold = RequestOf("a");
  const auto warm = RequestOf("z");
  auto [cold_done, cold_answer] = Promise<v1::AcquireLeaseResponse>();
  auto [warm_done, warm_answer] = Promise<v1::AcquireLeaseResponse>();
  coordinator_->AcquireLease(cold, {}, absl::Seconds(5), std::move(cold_done));
  coordinator_->AcquireLease(warm, {}, absl::Seconds(5), std::move(warm_done));
  Acquire("after both");
  Submit(batch);
  Pass(absl::Seconds(6));
  EXPECT_TRUE(warm_answer.get().value().has_lease());
  EXPECT_FALSE(cold_answer.get().value().has_lease());
}

TEST_F(SchedulingTest, ANewerPushCancelsTheOlderAndNothingElse) {
  const auto push = [&](int time, const char* branch = "pr", const char* more = "supersede: true") {
    return Submit(absl::StrCat("spec {name: 'ci' models: 'a' ", more, "} commit {id: '", branch,
                               time, "' branch: '", branch, "' time {seconds: ", time, "}}"));
  };
  const std::string older = push(1);
  const std::string other_branch = push(1, "other");
  const std::string kept = push(2, "pr", "");
  const std::string newer = push(5);
  push(3);
  EXPECT_EQ(JobOf(older).cancel_reason(), "superseded by batch " + newer);
  for (const std::string& batch : {other_branch, kept, newer}) {
    EXPECT_EQ(JobOf(batch).status(), v1::JOB_STATUS_QUEUED);
  }
  EXPECT_THAT(ErrorText(TrySubmit("spec {models: 'a' supersede: true}")), HasSubstr("--branch"));
  EXPECT_THAT(ErrorText(TrySubmit("spec {models: 'a' supersede: true} commit {branch: 'b'}")),
              HasSubstr("name"));
}

TEST_F(SchedulingTest, AFaultOfTheServiceIsRetriedOnAnotherWorker) {
  Acquire("good");
  const std::string batch = Submit();
  const v1::Lease first = Acquire("bad");
  ASSERT_OK(FinishWith(first, kInfra));
  ASSERT_OK(FinishWith(first, kInfra));
  EXPECT_EQ(Acquire("bad").token(), "");
  EXPECT_TRUE(Finish(Acquire("good")));
  EXPECT_EQ(JobOf(batch).status(), v1::JOB_STATUS_OK);
  EXPECT_EQ(Query("SELECT count(*) FROM results WHERE NOT counted"), 1);
}

TEST_F(SchedulingTest, RetriesAreBoundedAndAJobsOwnFailureHasNone) {
  const std::string batch = Submit("spec {models: ['a', 'b']}");
  ASSERT_OK(FinishWith(Acquire("w"), kFails));
  for (int i = 0; i < 3; ++i) ASSERT_OK(FinishWith(Acquire("w"), kInfra));
  EXPECT_EQ(Acquire("w").token(), "");
  EXPECT_EQ(JobOf(batch, 0).attempts(), 1);
  EXPECT_EQ(JobOf(batch, 1).result().error().kind(), v1::ERROR_KIND_INFRA);
}

TEST_F(SchedulingTest, AWorkerWhoseFailuresPassElsewhereIsQuarantinedAndTheyMove) {
  Acquire("good");
  Submit("spec {models: 'a' repeats: 8}");
  for (int i = 0; i < 8; ++i) ASSERT_OK(FinishWith(Acquire("bad"), kFails));
  for (v1::Lease lease; !(lease = Acquire("good")).token().empty();) Finish(lease);
  EXPECT_EQ(StateOf("bad"), v1::WORKER_STATE_QUARANTINED);
  EXPECT_EQ(Query("SELECT count(*) FROM jobs WHERE status = 'ok'"), 8);
  EXPECT_EQ(Query("SELECT count(*) FROM results WHERE status = 'failed'"), 8);
}

TEST_F(SchedulingTest, TwoBadWorkersDoNotVouchForEachOther) {
  Submit("spec {models: 'a' repeats: 40}");
  const v1::Lease slow = Acquire("good");
  for (int i = 0; i < 200; ++i) {
    const v1::Lease lease = Acquire(i % 2 == 0 ? "x" : "y");
    if (lease.token().empty()) continue;
    ASSERT_OK(FinishWith(lease, kFails));
  }
  for (v1::Lease lease = slow; !lease.token().empty(); lease = Acquire("good")) Finish(lease);
  EXPECT_EQ(Query("SELECT count(*) FROM worker_holds"), 2);
  EXPECT_EQ(Query("SELECT count(*) FROM jobs WHERE status = 'ok'"), 40);
}

TEST_F(SchedulingTest, JobsThatOnlyADrainedWorkerCanRunAreNotSkipped) {
  auto large = RequestOf("large");
  large.mutable_worker()->mutable_device()->set_model("h100");
  ASSERT_OK(TryAcquire(large).status());
  ASSERT_OK(SetState("large", v1::WORKER_STATE_DRAINING));
  const std::string batch = Submit("spec {models: 'a' overrides {requires {device: 'h100'}}}");
  for (int i = 0; i < 4; ++i) {
    Acquire("small");
    Pass(absl::Seconds(20));
  }
  EXPECT_EQ(JobOf(batch).status(), v1::JOB_STATUS_QUEUED);
}

TEST_F(SchedulingTest, ACancelledRerunLeavesTheEarlierResult) {
  const std::string batch = Submit();
  Finish(Acquire("first"));
  Rerun(batch);
  Acquire("second");
  EXPECT_EQ(Cancel(batch), 1);
  EXPECT_EQ(JobOf(batch).status(), v1::JOB_STATUS_OK);
  EXPECT_EQ(JobOf(batch).worker(), "first");
  EXPECT_EQ(Results()->rows_size(), 1);
}

TEST_F(SchedulingTest, JobsThatFailEverywhereQuarantineNobody) {
  Submit("spec {models: 'a' repeats: 60}");
  for (int i = 0; i < 100; ++i) {
    const v1::Lease lease = Acquire(i % 2 == 0 ? "x" : "y");
    if (!lease.token().empty()) {
      ASSERT_OK(FinishWith(lease, kFails));
    }
  }
  EXPECT_EQ(Query("SELECT count(*) FROM jobs WHERE status = 'failed'"), 60);
  EXPECT_EQ(Query("SELECT count(*) FROM worker_holds"), 0);
  EXPECT_LE(Query("SELECT count(*) FROM attempts"), 75);
}

TEST_F(SchedulingTest, AnUnhealthyGpuStaysQuarantinedUnderANewWorkerUntilResumed) {
  Submit();
  const auto on_gpu = [&](const char* worker, const char* sickness) {
    auto request = RequestOf(worker);
    request.mutable_worker()->MergeFrom(
        Proto<v1::Worker>("host: 'h' device {kind: 'cuda' id: 'G'}"));
    request.mutable_worker()->set_sickness(sickness);
    return TryAcquire(request).value();
  };
  EXPECT_EQ(on_gpu("first", "ECC errors").state(), v1::WORKER_STATE_QUARANTINED);
  Restart();
  EXPECT_FALSE(on_gpu("second", "").has_lease());
  ASSERT_OK(SetState("h", v1::WORKER_STATE_DRAINING));
  EXPECT_EQ(StateOf("second"), v1::WORKER_STATE_QUARANTINED);
  ASSERT_OK(SetState("sec*", v1::WORKER_STATE_ACTIVE));
  EXPECT_TRUE(on_gpu("second", "").has_lease());
}

TEST_F(SchedulingTest, DrainingLetsAJobFinishAndQuarantineMovesIt) {
  const std::string batch = Submit("spec {models: ['a', 'b', 'c']}");
  const v1::Lease drained = Acquire("x");
  const v1::Lease quarantined = Acquire("y");
  ASSERT_OK(SetState("x", v1::WORKER_STATE_DRAINING));
  ASSERT_OK(SetState("y", v1::WORKER_STATE_QUARANTINED));
  EXPECT_TRUE(Finish(drained));
  EXPECT_FALSE(Finish(quarantined));
  EXPECT_EQ(Acquire("x").token(), "");
  EXPECT_THAT(JobOf(batch, 1).waiting_reason(), HasSubstr("quarantined"));
  EXPECT_EQ(Acquire("z").spec().model(), "b");
  EXPECT_TRUE(absl::IsNotFound(SetState("nobody", v1::WORKER_STATE_DRAINING)));
}

TEST_F(SchedulingTest, ARerunKeepsTheFailureAndIsSafeToRepeat) {
  const std::string batch = Submit("spec {models: ['a', 'b']}");
  const v1::Lease first = Acquire("w");
  ASSERT_OK(FinishWith(first, kFails));
  Finish(Acquire("w"));
  EXPECT_EQ(Rerun(batch, "flaky: true"), 0);
  EXPECT_EQ(Rerun(batch, "failed: true request_id: 'r'"), 1);
  ASSERT_OK(FinishWith(first, kFails));
  EXPECT_TRUE(Finish(Acquire("w")));
  EXPECT_EQ(Rerun(batch, "failed: true request_id: 'r'"), 1);
  EXPECT_EQ(JobOf(batch).status(), v1::JOB_STATUS_OK);
  EXPECT_EQ(Query("SELECT count(*) FROM results"), 3);
  EXPECT_EQ(Rerun(batch, "flaky: true"), 1);
}

}  // namespace
}  // namespace tandem
