#include <sys/stat.h>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "server/automation/repository.h"
#include "server/automation/schedules.h"
#include "server/automation/webhooks.h"
#include "server/scheduling/follow_up.h"
#include "server/store/automation/batch_ends.h"
#include "server/store/automation/outbox.h"
#include "server/store/automation/webhooks.h"
#include "server/store/history/commits.h"
#include "tests/server/coordinator_fixture.h"

namespace tandem {
namespace {

class AutomationTest : public CoordinatorTest {
 protected:
  // Returns the schedules with the clock set to `hours` after a midnight.
  Schedules At(double hours) {
    return {*coordinator_, absl::FromUnixSeconds(20'000 * 86'400) + absl::Hours(hours),
            [] { return false; }};
  }

  void Sync(const std::string& id, int time) {
    const auto commit =
        Proto<v1::Commit>(absl::StrCat("id: '", id, "' branch: 'main' time {seconds: ", time, "}"));
    ASSERT_OK(coordinator_->Write([&](Database& database) {
      return store::SyncCommit(database, "default", "main", commit).status();
    }));
  }

  absl::Status AddNightly(const std::string& fields = "cron: '0 2 * * *' branch: 'main'",
                          Role role = Role::kSubmitter) {
    const auto request = Proto<v1::AddScheduleRequest>(
        absl::StrCat("schedule {name: 'nightly' ", fields, "} spec {models: 'a'}"));
    return At(0).Add(request, {"me", role}).status();
  }

  v1::ScheduleStatus Nightly() { return At(0).List({}).value().schedules(0); }

  void Execute(std::string_view sql) {
    ASSERT_OK(coordinator_->Write([&](Database& database) { return database.RunScript(sql); }));
  }

  // Adds a webhook. No test posts to its URL.
  void AddHook(const std::string& fields) {
    const auto request =
        Proto<v1::AddWebhookRequest>("url: 'http://hook.invalid/secret' " + fields);
    ASSERT_OK(AddWebhook(*coordinator_, request, "admin").status());
  }

  int64_t QueuedMessages() {
    EXPECT_EQ(QueueBatchEndMessages(*coordinator_, absl::Now()), absl::OkStatus());
    return Query("SELECT count(*) FROM outbox");
  }
};

TEST_F(AutomationTest, AScheduleFiresOnceAtTheNewestCommitAndCatchesUpOneMissedNight) {
  Sync("old", 1);
  ASSERT_OK(AddNightly());
  Sync("new", 2);
  const auto batches_at = [&](double hours) {
    Restart();
    EXPECT_EQ(At(hours).FireDue(), absl::OkStatus());
    return Query("SELECT count(*) FROM batches");
  };
  EXPECT_EQ(batches_at(1.9), 0);
  EXPECT_EQ(batches_at(2), 1);
  EXPECT_EQ(batches_at(2), 1);
  const v1::Job job = JobOf(Nightly().last_batch_id());
  EXPECT_EQ(job.commit().id(), "new");
  EXPECT_EQ(job.commit().branch(), "main");
  EXPECT_EQ(job.spec().preferred_build(), "new");
  EXPECT_EQ(batches_at(5 * 24 + 12), 2);
  EXPECT_EQ(batches_at(5 * 24 + 13), 2);
  EXPECT_EQ(batches_at(6 * 24 + 2), 3);
}

TEST_F(AutomationTest, ACrashAfterTheSubmissionDoesNotFireAgainThoughTheBranchHasMoved) {
  Sync("old", 1);
  ASSERT_OK(AddNightly());
  const int64_t due = Nightly().next_time();
  ASSERT_OK(At(2).FireDue());
  Execute(absl::StrCat("UPDATE schedules SET last_commit = '', next_time = ", due));
  Sync("new", 2);
  ASSERT_OK(At(3).FireDue());
  EXPECT_EQ(Query("SELECT count(*) FROM batches"), 1);
  EXPECT_EQ(Nightly().last_commit(), "old");
  EXPECT_GT(Nightly().next_time(), due);
}

TEST_F(AutomationTest, AFiringThatFailsIsRetriedAndThenPosted) {
  Sync("c", 1);
  ASSERT_OK(AddNightly());
  AddHook("name: 'hook'");
  const int64_t tomorrow = Nightly().next_time() + absl::ToInt64Microseconds(absl::Hours(24));
  Execute("UPDATE commits SET branch = 'other'");
  for (const int hour : {2, 3, 4, 5}) {
    EXPECT_LT(Nightly().next_time(), tomorrow);
    EXPECT_EQ(QueuedMessages(), 0);
    ASSERT_OK(At(hour).FireDue());
    EXPECT_THAT(Nightly().last_error(), HasSubstr("no synced commit"));
  }
  EXPECT_EQ(Nightly().next_time(), tomorrow);
  EXPECT_EQ(QueuedMessages(), 1);
  Sync("d", 2);
  ASSERT_OK(At(26).FireDue());
  EXPECT_EQ(Nightly().last_error(), "");
}

TEST_F(AutomationTest, ABadScheduleIsRefusedWhenItIsAdded) {
  Sync("c", 1);
  for (const auto& [fields, error] : std::vector<std::pair<std::string, std::string>>{
           {"branch: 'mian'", "no synced commit"},
           {"branch: 'main~1'", "branch"},
           {"branch: 'main' time_zone: 'Mars/Olympus'", "time zone"},
           {"branch: 'main' time_zone: 'localtime'", "time zone"},
           {"branch: 'main' repository: 'relative'", "absolute"},
           {"branch: 'main' repository: 'https://token@git.invalid/x'", "credential helper"}}) {
    EXPECT_THAT(AddNightly("cron: '@daily' " + fields, Role::kAdmin).message(), HasSubstr(error));
  }
  EXPECT_TRUE(absl::IsPermissionDenied(AddNightly(
      absl::StrCat("cron: '@daily' branch: 'main' repository: '", folder_.path().string(), "'"))));
  ASSERT_OK(AddNightly());
  ASSERT_OK(AddNightly());
  EXPECT_TRUE(absl::IsAlreadyExists(AddNightly("cron: '@daily' branch: 'main'")));
}

TEST_F(AutomationTest, GitThatHangsTimesOut) {
  // Git blocks for ever on a HEAD that is a named pipe.
  const fs::path repository = folder_.path() / "repository";
  ASSERT_OK(MakeFolders(repository / ".git"));
  ASSERT_EQ(mkfifo((repository / ".git/HEAD").c_str(), 0600), 0);
  const auto late =
      NewestCommitIn(repository, "main", [] { return false; }, absl::Milliseconds(100));
  if (ErrorText(late).find("cannot run git") != std::string::npos) GTEST_SKIP() << "no git";
  EXPECT_THAT(ErrorText(late), HasSubstr("did not answer"));
  EXPECT_TRUE(absl::IsCancelled(NewestCommitIn(repository, "main", [] { return true; }).status()));
}

TEST_F(AutomationTest, ABatchIsPostedOnceWhenItEndsAndAgainAfterARerun) {
  const std::string batch = Submit("spec {models: ['a', 'b']}");
  AddHook("name: 'hook'");
  AddHook("name: 'alerts' events: 'alert'");
  AddHook("name: 'foreign' project: 'other'");
  Finish(Acquire("w"));
  EXPECT_EQ(QueuedMessages(), 0);
  Finish(Acquire("w"));
  Restart();
  EXPECT_EQ(QueuedMessages(), 1);
  EXPECT_EQ(QueuedMessages(), 1);
  Rerun(batch, absl::StrCat("times: 2 job_ids: '", batch, "-1'"));
  Finish(Acquire("w"));
  EXPECT_EQ(QueuedMessages(), 1);
  Finish(Acquire("w"));
  EXPECT_EQ(QueuedMessages(), 2);
  EXPECT_EQ(Query("SELECT count(*) FROM awaited_batches"), 0);
}

TEST_F(AutomationTest, ABatchMessageShortensItsCommitLikeOtherMessages) {
  AddHook("name: 'hook'");
  Submit(absl::StrCat("commit {id: '", std::string(40, 'a'), "'} spec {models: 'a'}"));
  Finish(Acquire("w"));
  const auto ends = ReadFrom(*coordinator_, store::FindBatchEnds, absl::Now()).value();
  EXPECT_THAT(ends.at(0).message.value().lines.front(), HasSubstr(" at aaaaaaaaaa: 1 ok"));
}

TEST_F(AutomationTest, FollowUpsAreNotPosted) {
  Submit();
  EXPECT_EQ(Query("SELECT count(*) FROM awaited_batches"), 0);
  const v1::Lease lease = Acquire("w");
  Finish(lease);
  AddHook("name: 'hook' all_projects: true");
  ASSERT_OK(tandem::Submit(*coordinator_,
                           {.project = "default", .key = "k", .jobs = {lease.spec()}},
                           {kCoordinatorActor})
                .status());
  Finish(Acquire("w"));
  EXPECT_EQ(QueuedMessages(), 0);
}

TEST_F(AutomationTest, AMessageThatHasWaitedADayIsDropped) {
  AddHook("name: 'hook'");
  ASSERT_OK(coordinator_->Write([](Database& database) {
    return store::QueueMessage(database,
                               {.event = kAlertEvent, .project = "default", .lines = {"x"}});
  }));
  Execute("UPDATE outbox SET time = 5");
  ASSERT_OK(DeliverMessages(*coordinator_, "hook", {}));
  const v1::Webhook hook = ReadFrom(*coordinator_, store::ListWebhooks)->webhooks(0);
  EXPECT_EQ(hook.pending(), 0);
  EXPECT_EQ(hook.dropped(), 1);
}

}  // namespace
}  // namespace tandem
