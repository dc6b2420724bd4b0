#include "tests/support/helpers.h"
#include "worker/accuracy/reference_cache.h"
#include "worker/daemon/attempt_feed.h"
#include "worker/daemon/state_folder.h"

namespace tandem {
namespace {

TEST(AttemptFeed, KeepsWhatWasNotAcknowledged) {
  AttemptFeed feed;
  feed.Log("abc");
  const v1::AttemptOutput sent = feed.Unacknowledged();
  feed.Log("def");
  feed.AddSamples({});
  feed.Acknowledge(sent);
  EXPECT_EQ(feed.Unacknowledged().log(), "def");
  EXPECT_EQ(feed.Unacknowledged().log_offset(), 3);
  EXPECT_EQ(feed.Unacknowledged().samples_size(), 1);
}

TEST(AttemptFeed, KeepsBothEndsOfALongLog) {
  AttemptFeed feed;
  feed.Log("first");
  for (int i = 0; i < 1000; ++i) feed.Log(std::string(10'000, '.'));
  feed.Log("last");
  EXPECT_GT(feed.EndLog(), 8'000'000);
  const std::string log = feed.Unacknowledged().log();
  EXPECT_TRUE(log.starts_with("first") && log.ends_with("last"));
  EXPECT_LT(log.size(), 2'000'000);
}

TEST(StateFolder, IdentityAndSpoolOutlastTheWorker) {
  const ScopedFolder folder = TemporaryFolder();
  const auto finished =
      Proto<v1::FinishAttemptRequest>("token: '../t' result {status: JOB_STATUS_OK}");
  std::optional<StateFolder> state = StateFolder::TryOpen(folder.path()).value();
  EXPECT_FALSE(StateFolder::TryOpen(folder.path()).value().has_value());
  const std::string id = state->worker_id();
  ASSERT_OK(state->Spool(finished));
  ASSERT_OK(WriteFile(folder.path() / "spool/damaged.result", "\xff\xff"));
  state.reset();

  state = StateFolder::TryOpen(folder.path()).value();
  EXPECT_EQ(state->worker_id(), id);
  ASSERT_EQ(state->Spooled().size(), 1);
  EXPECT_EQ(state->Spooled()[0].token(), "../t");
  EXPECT_TRUE(Exists(folder.path() / "spool/damaged.refused"));
  state->Unspool(finished);
  EXPECT_THAT(state->Spooled(), IsEmpty());
}

TEST(ReferenceCache, StaysWithinItsLimit) {
  const ScopedFolder folder = TemporaryFolder();
  const ReferenceCache cache(folder.path() / "cache", 2500);
  ASSERT_OK(WriteFile(folder.path() / "outputs", std::string(1000, 'x')));
  Outputs outputs;
  outputs.leaves = {Proto<v1::Output>("name: 'output' dtype: 'float64' shape: 125")};
  int kept = 0;
  for (const char* key : {"a", "b", "c", "d"}) cache.Add(key, outputs, folder.path() / "outputs");
  for (const char* key : {"a", "b", "c", "d"}) {
    const std::optional<Outputs> found = cache.Find(key);
    if (!found) continue;
    ++kept;
    char last = 0;
    ASSERT_OK(found->read(999, {&last, 1}));
    EXPECT_EQ(last, 'x');
  }
  EXPECT_EQ(kept, 2);
}

}  // namespace
}  // namespace tandem
