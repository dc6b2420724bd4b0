#include "absl/strings/str_cat.h"
#include "core/batch/vocabulary.h"
#include "server/store/scheduling/outputs.h"
#include "tests/server/coordinator_fixture.h"

namespace tandem {
namespace {

TEST_F(CoordinatorTest, AnIdempotencyKeyQueuesOnceAndOnlyForTheSameBatch) {
  const std::string batch = Submit("spec {models: 'a'} idempotency_key: 'k'");
  Restart();
  EXPECT_EQ(Submit("spec {models: 'a'} idempotency_key: 'k'"), batch);
  EXPECT_NE(Submit("spec {models: 'a'} idempotency_key: 'k' project: 'other'"), batch);
  EXPECT_THAT(ErrorText(TrySubmit("spec {models: 'b'} idempotency_key: 'k'")),
              HasSubstr("other settings"));
}

TEST_F(CoordinatorTest, AJobsIdInPlaceOfABatchsIsPointedOut) {
  const std::string batch = Submit("spec {models: 'a'}");
  EXPECT_THAT(ErrorText(coordinator_->WatchBatch(batch + "-1")),
              HasSubstr(absl::StrCat("a job of the batch '", batch, "'")));
}

TEST_F(CoordinatorTest, EachCaseOfASweepIsAResultInASeriesOfItsOwn) {
  const std::string batch = Submit("spec {models: 'op/add'}");
  ASSERT_OK(FinishWith(Acquire("w"), R"(result {
      status: JOB_STATUS_FAILED conditions {key: "torch" value: "2"}
      cases {shape: "1x1" status: JOB_STATUS_OK} cases {shape: "2x2" status: JOB_STATUS_FAILED}})"));
  EXPECT_EQ(JobOf(batch).result().cases(1).shape(), "2x2");
  const v1::QueryResultsResponse history = Results().value();
  ASSERT_EQ(history.rows_size(), 2);
  EXPECT_EQ(history.rows(1).job().result().shape(), "1x1");
  EXPECT_EQ(history.rows(1).job().status(), v1::JOB_STATUS_OK);
  EXPECT_EQ(history.rows(1).job().result().conditions().at("torch"), "2");
  EXPECT_EQ(Query("SELECT count(DISTINCT series_id) FROM results WHERE case_number > 0"), 2);
}

TEST_F(CoordinatorTest, CountsByTheTwoMethodsNeverShareASeries) {
  Submit("spec {models: 'a' repeats: 3}");
  for (const char* method : {"hardware", "callgrind", "hardware"}) {
    ASSERT_OK(FinishWith(
        Acquire("w"), absl::StrCat("result {status: JOB_STATUS_OK instructions {method: '", method,
                                   "' call {first: 9 steady: 5000000000}}}")));
  }
  EXPECT_EQ(Query("SELECT count(DISTINCT series_id) FROM instruction_counts"), 2);
  EXPECT_EQ(Query("SELECT min(steady) FROM instruction_counts"), 5'000'000'000);
}

TEST_F(CoordinatorTest, ResultsAreFoundByTheirDiagnostics) {
  Submit("spec {models: ['a', 'b']}");
  Finish(Acquire("w"));
  ASSERT_OK(FinishWith(Acquire("w"), R"(result {status: JOB_STATUS_OK diagnostics {
      graph_breaks {events {reason: 'Tensor.item()' file: 'm.py' line: 7}}}})"));
  for (const auto& [text, count] : {std::pair{"graph_break", 1},
                                    {"ITEM(", 1},
                                    {"m.py:7", 1},
                                    {"recompile", 0},
                                    {"%", 0},
                                    {"", 2}}) {
    EXPECT_EQ(Results(absl::StrCat("diagnostic: '", text, "'")).value().rows_size(), count) << text;
  }
}

TEST_F(CoordinatorTest, AnArtifactCannotNameAPlaceOutsideItsFolder) {
  Submit();
  EXPECT_TRUE(absl::IsInvalidArgument(
      FinishWith(Acquire("w"), "result {status: JOB_STATUS_OK} artifacts {name: '../x'}")));
}

TEST_F(CoordinatorTest, AJobWhoseRequirementsNoWorkerMeetsIsSkippedAfterAWait) {
  const std::string batch =
      Submit("spec {models: 'a' overrides {requires {device: 'h100' wait_seconds: 10}}}");
  Pass(absl::Minutes(5));
  EXPECT_EQ(Acquire("w").token(), "");
  Pass(absl::Seconds(9));
  EXPECT_EQ(JobOf(batch).status(), v1::JOB_STATUS_QUEUED);
  Pass(absl::Seconds(1));
  EXPECT_EQ(JobOf(batch).status(), v1::JOB_STATUS_SKIPPED);
  EXPECT_THAT(JobOf(batch).result().error().message(), HasSubstr("requires the device h100"));
}

TEST_F(CoordinatorTest, ABadBatchQueuesNothing) {
  for (const char* request :
       {"spec {models: 'a' dtypes: ['float32', 'int4']}", "spec {models: 'file:m.py:f'}",
        "spec {models: 'file:m.py:f'} files {name: 'm.py' path: '../m.py'}"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(TrySubmit(request).status())) << request;
  }
  EXPECT_EQ(Acquire("w").token(), "");
}

TEST_F(CoordinatorTest, ASupersededAttemptNeverReplacesANewerOne) {
  const std::string batch = Submit();
  const v1::Lease first = Acquire("w1");
  Pass(kLease * 2);
  const v1::Lease second = Acquire("w2");
  EXPECT_EQ(second.attempt(), 2);
  EXPECT_TRUE(Report(first).stop());
  EXPECT_FALSE(Finish(first, 1));
  EXPECT_EQ(JobOf(batch).status(), v1::JOB_STATUS_RUNNING);
  EXPECT_TRUE(Finish(second, 2));
  EXPECT_FALSE(Finish(first, 1));
  ASSERT_EQ(Results()->rows_size(), 1);
  EXPECT_EQ(Results()->rows(0).job().result().baseline_latency_ms().median(), 2);
}

TEST_F(CoordinatorTest, ALateResultCountsIfNobodyElseHasStarted) {
  Submit();
  const v1::Lease lease = Acquire("w");
  Pass(kLease * 2);
  EXPECT_TRUE(Finish(lease));
  EXPECT_EQ(Acquire("w").token(), "");
}

TEST_F(CoordinatorTest, RepeatedCallsChangeNothing) {
  Submit("spec {models: ['a', 'b']}");
  const v1::Lease lease = Acquire("w", "request");
  EXPECT_EQ(Acquire("w", "request").token(), lease.token());
  Report(lease, 0, "abc");
  Report(lease, 0, "abcdef");
  EXPECT_TRUE(Finish(lease));
  EXPECT_TRUE(Finish(lease));
  EXPECT_EQ(Results()->rows_size(), 1);
  std::string log;
  Database database = Database::Open(folder_.path() / "db").value();
  for (std::string piece; !(piece = store::ReadLog(database, 1, 1, log.size()).value()).empty();) {
    log += piece;
  }
  EXPECT_EQ(log, "abcdef");
}

TEST_F(CoordinatorTest, ALeaseLastsWhileItIsRenewedAndAcrossARestart) {
  const std::string batch = Submit("spec {models: ['a', 'b']}");
  const v1::Lease lease = Acquire("w");
  for (int i = 0; i < 5; ++i) {
    Pass(kLease / 2);
    EXPECT_FALSE(Report(lease).stop());
    if (i == 2) Restart();
  }
  EXPECT_EQ(Acquire("other").spec().model(), "b");
  EXPECT_TRUE(Finish(lease));
  EXPECT_EQ(JobOf(batch).attempts(), 1);
}

TEST_F(CoordinatorTest, AJobThatKeepsLosingItsWorkerFails) {
  const std::string batch = Submit();
  for (int i = 0; i < 3; ++i) {
    EXPECT_NE(Acquire("w").token(), "");
    Pass(kLease * 2);
  }
  EXPECT_EQ(JobOf(batch).result().error().kind(), v1::ERROR_KIND_INFRA);
}

TEST_F(CoordinatorTest, CancellingStopsWhatRunsAndKeepsWhatFinished) {
  const std::string batch = Submit("spec {models: ['a', 'b', 'c']}");
  Finish(Acquire("w"));
  const v1::Lease running = Acquire("w");
  EXPECT_EQ(Cancel(batch), 2);
  EXPECT_TRUE(Report(running).stop());
  EXPECT_FALSE(Finish(running));
  EXPECT_EQ(Acquire("w").token(), "");
  EXPECT_EQ(JobOf(batch, 0).status(), v1::JOB_STATUS_OK);
  EXPECT_EQ(JobOf(batch, 1).status(), v1::JOB_STATUS_CANCELLED);
}

TEST_F(CoordinatorTest, OnlyAJobThatNobodyCanRunTimesOutInTheQueue) {
  const std::string batch =
      Submit("spec {models: ['a', 'b'] devices: ['cpu', 'h100'] queue_timeout_seconds: 10}");
  Acquire("w");
  EXPECT_THAT(JobOf(batch, 1).waiting_reason(), HasSubstr("device 'h100'"));
  Pass(absl::Seconds(11));
  EXPECT_THAT(JobOf(batch, 1).result().error().message(), HasSubstr("queue_timeout_seconds"));
  EXPECT_EQ(JobOf(batch, 2).status(), v1::JOB_STATUS_QUEUED);
}

TEST_F(CoordinatorTest, HistoryGoesByCommitTimeAndPages) {
  for (const char* commit : {"id: 'ab2' time {seconds: 2}", "id: 'ab3' time {seconds: 3}",
                             "id: 'c%1' time {seconds: 1}"}) {
    Submit(std::string("spec {models: 'a'} commit {") + commit + "}");
    Finish(Acquire("w"));
  }
  const auto page = Results("page_size: 2").value();
  EXPECT_EQ(page.rows(0).job().commit().id(), "ab3");
  EXPECT_EQ(page.rows(1).job().commit().id(), "ab2");
  const auto rest = Results("page_token: '" + page.next_page_token() + "'").value();
  ASSERT_EQ(rest.rows_size(), 1);
  EXPECT_EQ(rest.rows(0).job().commit().id(), "c%1");
  EXPECT_EQ(Results("commits {commit: 'c'}")->rows_size(), 1);
  EXPECT_EQ(Results("commits {commit: '%'}")->rows_size(), 0);
  EXPECT_EQ(Results("series {project: 'other'}")->rows_size(), 0);
  EXPECT_THAT(ErrorText(Results("commits {commit: 'ab'}")), HasSubstr("ambiguous"));
}

TEST_F(CoordinatorTest, AWatchSendsAJobAgainOnlyIfItChangedAfterItWasSent) {
  const std::string batch = Submit("spec {models: ['a', 'b', 'c'] repeats: 50}");
  const auto watch = coordinator_->WatchBatch(batch).value();
  const auto next = [&] { return watch->Next(absl::ZeroDuration()).value(); };
  EXPECT_FALSE(next().complete());
  Cancel(batch);
  const v1::WatchBatchResponse rest = next();
  EXPECT_EQ(rest.jobs_size(), 50);
  EXPECT_TRUE(rest.complete());
  EXPECT_FALSE(watch->finished());
  const v1::WatchBatchResponse changed = next();
  ASSERT_EQ(changed.jobs_size(), 100);
  EXPECT_EQ(changed.jobs(0).status(), v1::JOB_STATUS_CANCELLED);
  EXPECT_TRUE(changed.complete());
  EXPECT_TRUE(watch->finished());
}

TEST_F(CoordinatorTest, CalibrationsStayOutOfHistory) {
  const std::string batch = Submit("spec {models: 'a' calibration: true}");
  Finish(Acquire("w"));
  EXPECT_EQ(JobOf(batch).status(), v1::JOB_STATUS_OK);
  EXPECT_EQ(Results()->rows_size(), 0);
}

TEST_F(CoordinatorTest, ABaselineFarSlowerThanItsHistoryIsFlagged) {
  for (const double baseline_ms : {10, 11, 100}) {
    const std::string batch = Submit();
    Finish(Acquire("w"), baseline_ms);
    EXPECT_EQ(HasWarning(JobOf(batch).result(), "slow_baseline"), baseline_ms == 100);
  }
}

TEST_F(CoordinatorTest, ALaterJobCanExposeASlowBaselineInItsBatch) {
  const std::string batch =
      Submit("spec {models: 'a' backends {backend: 'inductor'} backends {backend: 'eager'}}");
  Finish(Acquire("w"), 100);
  Finish(Acquire("w"), 10);
  EXPECT_TRUE(HasWarning(JobOf(batch, 0).result(), "slow_baseline"));
  EXPECT_FALSE(HasWarning(JobOf(batch, 1).result(), "slow_baseline"));
}

}  // namespace
}  // namespace tandem
