#include "tests/support/helpers.h"
#include "worker/job/job_error.h"
#include "worker/job/job_run.h"

namespace tandem {
namespace {

absl::StatusOr<uint32_t> SearchWithRoomFor(uint32_t room,
                                           v1::ErrorKind beyond = v1::ERROR_KIND_OUT_OF_MEMORY) {
  return FindLargestBatchSize(
      [&](uint32_t size) { return size <= room ? absl::OkStatus() : JobError(beyond, "no"); });
}

TEST(BatchSizeSearch, FindsExactlyTheLargestThatFits) {
  for (uint32_t room = 1; room < 300; ++room) EXPECT_EQ(SearchWithRoomFor(room).value(), room);
  EXPECT_EQ(SearchWithRoomFor(UINT32_MAX).value(), kMaxAutoBatchSize);
}

TEST(BatchSizeSearch, FailsIfNothingFitsOrTheModelBreaks) {
  EXPECT_TRUE(IsOutOfMemory(SearchWithRoomFor(0).status()));
  EXPECT_EQ(ErrorOf(SearchWithRoomFor(9, v1::ERROR_KIND_CRASH).status()).kind(),
            v1::ERROR_KIND_CRASH);
}

}  // namespace
}  // namespace tandem
