#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "tandem/v1/worker.pb.h"

namespace tandem {

// Buffers a running attempt's log, activity and samples until the coordinator acknowledges them.
// The job's thread writes, and the heartbeat's thread reads. A long log keeps its start and end.
class AttemptFeed {
 public:
  static constexpr size_t kHeadBytes = size_t{1} << 20;
  static constexpr size_t kTailBytes = size_t{256} << 10;

  void SetActivity(std::string_view activity);
  std::string activity() const;

  void Log(std::string_view bytes);
  // Adds a line from tandem itself to the log.
  void Note(std::string_view line);
  // Queues the end of a long log for sending. Returns how many bytes before it were dropped.
  uint64_t EndLog();

  // Adds a pair's samples, and numbers the pair.
  void AddSamples(const v1::PairSamples& pair);

  v1::AttemptOutput Unacknowledged() const;
  void Acknowledge(const v1::AttemptOutput& output);

 private:
  void Append(std::string_view bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable absl::Mutex mutex_;
  std::string activity_ ABSL_GUARDED_BY(mutex_);
  v1::AttemptOutput pending_ ABSL_GUARDED_BY(mutex_);
  std::string tail_ ABSL_GUARDED_BY(mutex_);
  uint64_t logged_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  uint32_t pairs_ ABSL_GUARDED_BY(mutex_) = 0;
  bool at_line_start_ ABSL_GUARDED_BY(mutex_) = true;
};

}  // namespace tandem
