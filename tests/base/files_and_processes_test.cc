#include "base/ids.h"
#include "base/process.h"
#include "tests/support/helpers.h"

namespace tandem {
namespace {

TEST(Files, ReadingStopsAtTheLimit) {
  const ScopedFolder folder = TemporaryFolder();
  ASSERT_OK(WriteFileDurably(folder.path() / "a/b", "12345"));
  EXPECT_EQ(ReadFile(folder.path() / "a/b", 5).value(), "12345");
  EXPECT_THAT(ErrorText(ReadFile(folder.path() / "a/b", 4)), HasSubstr("the limit of 4 bytes"));
  EXPECT_THAT(ErrorText(ReadFile(folder.path() / "missing")), HasSubstr("missing"));
}

TEST(Files, AFailedWriteLeavesNoDraft) {
  const ScopedFolder folder = TemporaryFolder();
  ASSERT_OK(MakeFolders(folder.path() / "taken"));
  const absl::Status written = WriteFileDurably(folder.path() / "taken", "x");
  EXPECT_THAT(written.message(), HasSubstr("cannot write"));
  EXPECT_EQ(ListFolder(folder.path()).size(), 1);
}

TEST(Files, AFolderThatFailsToFillNeverAppears) {
  const ScopedFolder folder = TemporaryFolder();
  const absl::Status status = CreateFolderOnce(folder.path() / "made", [](const fs::path& draft) {
    WriteFile(draft / "half", "x").IgnoreError();
    return absl::InternalError("disk full");
  });
  EXPECT_FALSE(status.ok());
  EXPECT_THAT(ListFolder(folder.path()), IsEmpty());
}

TEST(Files, ALockLastsAsLongAsItsDescriptor) {
  const ScopedFolder folder = TemporaryFolder();
  std::optional<Fd> first = TryLockFile(folder.path() / "lock").value();
  ASSERT_TRUE(first.has_value());
  EXPECT_FALSE(TryLockFile(folder.path() / "lock").value().has_value());
  first.reset();
  EXPECT_TRUE(TryLockFile(folder.path() / "lock").value().has_value());
}

TEST(Digest, DependsOnWherePartsEnd) { EXPECT_NE(Digest({"ab", "c"}), Digest({"a", "bc"})); }

TEST(Process, ArgumentsNeverMeetAShell) {
  EXPECT_EQ(CaptureOutput({"printf", "%s", "$(id); `id` *"}).value(), "$(id); `id` *");
}

TEST(Process, AFailureSaysHowTheProgramEnded) {
  EXPECT_THAT(ErrorText(CaptureOutput({"sh", "-c", "exit 3"})), HasSubstr("exited with status 3"));
  EXPECT_THAT(ErrorText(CaptureOutput({"sh", "-c", "kill -TERM $$"})), HasSubstr("SIGTERM"));
  EXPECT_THAT(ErrorText(CaptureOutput({"tail", "-f", "/dev/null"}, absl::Milliseconds(20))),
              HasSubstr("did not answer"));
}

TEST(RunProgram, KeepsOutputAndErrorsApart) {
  const EndedProgram ended = RunProgram({"sh", "-c", "printf $WORD; printf wrong >&2; exit 3"},
                                        {{"WORD", "right"}}, absl::Minutes(1))
                                 .value();
  EXPECT_EQ(DescribeExit(ended.wait_status), "exited with status 3");
  EXPECT_EQ(ended.output, "right");
  EXPECT_EQ(ended.errors, "wrong");
}

TEST(RunProgram, EndsOneThatIsLateOrNoLongerWanted) {
  const std::vector<std::string> endless = {"tail", "-f", "/dev/null"};
  EXPECT_TRUE(absl::IsDeadlineExceeded(RunProgram(endless, {}, absl::Milliseconds(20)).status()));
  EXPECT_TRUE(
      absl::IsCancelled(RunProgram(endless, {}, absl::Hours(1), [] { return true; }).status()));
}

}  // namespace
}  // namespace tandem
