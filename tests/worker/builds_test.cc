#include <atomic>
#include <future>
#include <latch>
#include <map>
#include <vector>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tests/support/helpers.h"
#include "worker/builds/build_cache.h"
#include "worker/builds/provision_command.h"
#include "worker/device/core_reservation.h"
#include "worker/job/job_error.h"

namespace tandem {
namespace {

constexpr size_t kBuildBytes = 100'000;

std::stop_token Stopped() {
  std::stop_source source;
  source.request_stop();
  return source.get_token();
}

absl::Status Fill(const fs::path& folder) {
  // The bytes are random, as a file system may compress them.
  std::string noise(kBuildBytes, ' ');
  absl::InsecureBitGen random;
  for (char& c : noise) c = static_cast<char>(absl::Uniform<uint8_t>(random));
  return WriteFile(folder / "python", noise);
}

class BuildCacheTest : public testing::Test {
 protected:
  BuildCache::Request OrderOf(const std::string& key, const std::string& requester = RandomId(8)) {
    BuildCache::Request request{.key = key, .requester = requester, .required_file = "python"};
    request.make = [this](const fs::path& folder) {
      ++made_;
      EXPECT_THAT(ListFolder(folder), IsEmpty());
      last_folder_ = folder;
      EXPECT_EQ(Fill(folder), absl::OkStatus());
      return outcome_;
    };
    return request;
  }

  absl::StatusOr<Build> Get(const std::string& key, const std::string& requester = RandomId(8)) {
    return BuildCache(options_).Get(OrderOf(key, requester), {});
  }

  fs::path FolderOf(const std::string& key) { return Get(key).value().folder; }

  ScopedFolder folder_ = TemporaryFolder();
  // The limit fits two builds.
  BuildCache::Options options_{.folder = folder_.path(), .max_bytes = 5 * kBuildBytes / 2};
  absl::Status outcome_;
  std::atomic<int> made_ = 0;
  fs::path last_folder_;
};

TEST_F(BuildCacheTest, ABuildIsMadeOnceWhereItIsUsed) {
  const fs::path folder = FolderOf("a");
  EXPECT_EQ(folder, last_folder_);
  EXPECT_EQ(FolderOf("a"), folder);
  EXPECT_EQ(made_, 1);
}

TEST_F(BuildCacheTest, ConcurrentRequestsShareOneBuild) {
  constexpr int kAskers = 4;
  std::latch others_wait(kAskers - 1);
  BuildCache::Request request = OrderOf("a");
  request.on_wait = [&] { others_wait.count_down(); };
  request.make = [&](const fs::path& folder) {
    ++made_;
    // The build's files are there, but the build is not complete yet.
    absl::Status filled = Fill(folder);
    others_wait.wait();
    return filled;
  };
  std::vector<std::future<fs::path>> answers(kAskers);
  for (auto& answer : answers) {
    answer = std::async(std::launch::async,
                        [&] { return BuildCache(options_).Get(request, {}).value().folder; });
  }
  for (auto& answer : answers) EXPECT_TRUE(Exists(answer.get() / "python"));
  EXPECT_EQ(made_, 1);
}

TEST_F(BuildCacheTest, AWaitCanBeCancelled) {
  BuildCache::Request request = OrderOf("a");
  request.make = [&](const fs::path& folder) {
    EXPECT_TRUE(absl::IsCancelled(BuildCache(options_).Get(OrderOf("a"), Stopped()).status()));
    return Fill(folder);
  };
  ASSERT_OK(BuildCache(options_).Get(request, {}).status());
}

TEST_F(BuildCacheTest, TheLeastRecentlyUsedBuildIsEvicted) {
  const fs::path a = FolderOf("a");
  const fs::path b = FolderOf("b");
  FolderOf("a");
  FolderOf("c");
  EXPECT_TRUE(Exists(a));
  EXPECT_FALSE(Exists(b));
  EXPECT_NE(FolderOf("b"), b);
}

TEST_F(BuildCacheTest, ABuildInUseIsNeverEvicted) {
  options_.max_bytes = 0;
  fs::path held;
  {
    const Build build = Get("a").value();
    held = build.folder;
    const fs::path b = FolderOf("b");
    EXPECT_TRUE(Exists(FolderOf("c") / "python"));
    EXPECT_FALSE(Exists(b));
    EXPECT_TRUE(Exists(held / "python"));
  }
  FolderOf("d");
  EXPECT_FALSE(Exists(held));
}

TEST_F(BuildCacheTest, ExtrasCountAndOthersFilesAreLeftAlone) {
  ASSERT_OK(Fill(folder_.path() / "build-of-my-own"));
  const fs::path extras = Get("a").value().extras;
  ASSERT_OK(Fill(extras));
  FolderOf("b");
  EXPECT_FALSE(Exists(extras));
  EXPECT_TRUE(Exists(folder_.path() / "build-of-my-own/python"));
}

TEST_F(BuildCacheTest, AnIncompleteBuildIsNeverUsed) {
  const fs::path left = FolderOf("a");
  const fs::path also_left = FolderOf("b");
  for (const fs::path& folder : {left, also_left}) RemoveTree(folder.parent_path() / "whole");
  EXPECT_NE(FolderOf("a"), left);
  EXPECT_FALSE(Exists(left));
  EXPECT_FALSE(Exists(also_left));
}

TEST_F(BuildCacheTest, ADamagedBuildIsMadeAgain) {
  RemoveTree(FolderOf("a") / "python");
  EXPECT_TRUE(Exists(FolderOf("a") / "python"));
}

TEST_F(BuildCacheTest, AFailureIsRememberedUntilSomebodyAsksAgain) {
  outcome_ = JobError(v1::ERROR_KIND_BUILD, "no good");
  for (const char* job : {"1", "2", "3"}) EXPECT_EQ(ErrorText(Get("a", job)), "no good");
  EXPECT_EQ(made_, 1);
  EXPECT_FALSE(Exists(last_folder_));
  // All three are rerun.
  for (const char* job : {"2", "1", "3"}) EXPECT_EQ(ErrorText(Get("a", job)), "no good");
  EXPECT_EQ(made_, 2);
  outcome_ = absl::OkStatus();
  FolderOf("b");
  EXPECT_EQ(ErrorOf(Get("a", "4").status()).kind(), v1::ERROR_KIND_BUILD);
  ASSERT_OK(Get("a", "4").status());
}

TEST_F(BuildCacheTest, AFailureIsForgottenInTime) {
  outcome_ = JobError(v1::ERROR_KIND_BUILD, "no good");
  EXPECT_FALSE(Get("a").ok());
  options_.forget_failures_before = absl::Now();
  EXPECT_FALSE(Get("a").ok());
  EXPECT_FALSE(Get("a").ok());
  EXPECT_EQ(made_, 2);
  options_.remember_failures = absl::ZeroDuration();
  EXPECT_FALSE(Get("a").ok());
  EXPECT_EQ(made_, 3);
}

TEST_F(BuildCacheTest, ACancelledBuildIsNotCachedAsAFailure) {
  outcome_ = absl::CancelledError();
  EXPECT_TRUE(absl::IsCancelled(Get("a").status()));
  EXPECT_FALSE(Exists(last_folder_));
  outcome_ = absl::OkStatus();
  ASSERT_OK(Get("a").status());
}

class CoreReservationTest : public testing::Test {
 protected:
  CoreReservation On(std::vector<int> cores) {
    return CoreReservation::Open(DeviceLocks::Open(folder_.path()).value(), std::move(cores))
        .value();
  }
  // Each returns whether the work may start at once. A refused build keeps its place in the queue.
  static bool Measures(CoreReservation& reservation) {
    return reservation.BeginMeasuring([] {}, Stopped()).ok();
  }
  static bool Builds(CoreReservation& reservation) {
    return reservation.BeginBuilding([] {}, Stopped()).ok();
  }

  ScopedFolder folder_ = TemporaryFolder();
};

TEST_F(CoreReservationTest, ABuildAndAMeasurementNeverShareACore) {
  CoreReservation low = On({0, 1});
  CoreReservation middle = On({1, 2});
  CoreReservation high = On({2, 3});
  ASSERT_TRUE(Builds(low));
  EXPECT_FALSE(Measures(middle));
  EXPECT_TRUE(Measures(high));
  low.End();
  EXPECT_TRUE(Measures(middle));
  EXPECT_FALSE(Builds(low));
  middle.End();
  EXPECT_TRUE(Builds(low));
}

TEST_F(CoreReservationTest, AWaitingBuildGoesBeforeLaterJobs) {
  CoreReservation builder = On({0});
  CoreReservation later = On({0});
  {
    CoreReservation first = On({0});
    ASSERT_TRUE(Measures(first));
    EXPECT_FALSE(Builds(builder));
    EXPECT_FALSE(Measures(later));
  }
  EXPECT_TRUE(Builds(builder));
  builder.End();
  EXPECT_TRUE(Measures(later));
}

TEST(ProvisionCommand, IsAProgramAndItsArguments) {
  EXPECT_THAT(ErrorText(ProvisionCommand::Parse("no-such-program x")), HasSubstr("no program"));
  for (const char* text :
       {"", "true; true", "true $(true)", "true 'open", "true $NOT_SET_AT_ALL"}) {
    EXPECT_THAT(ErrorText(ProvisionCommand::Parse(text)), HasSubstr("in a script")) << text;
  }
  EXPECT_NE(ProvisionCommand::Parse("true 'a b'")->Identity(),
            ProvisionCommand::Parse("true a b")->Identity());
}

TEST(ProvisionCommand, ItsIdentityChangesWithItsScript) {
  const ScopedFolder folder = TemporaryFolder();
  const fs::path script = folder.path() / "build.sh";
  const fs::path log = folder.path() / "log";
  ASSERT_OK(WriteFile(script, "one"));
  ASSERT_OK(WriteFile(log, "one"));
  const ProvisionCommand command =
      ProvisionCommand::Parse(absl::StrCat("sh '", script.string(), "' '", log.string(), "'"))
          .value();
  const std::string before = command.Identity();
  ASSERT_OK(WriteFile(log, "two"));
  EXPECT_EQ(command.Identity(), before);
  ASSERT_OK(WriteFile(script, "two"));
  EXPECT_NE(command.Identity(), before);
}

}  // namespace
}  // namespace tandem
