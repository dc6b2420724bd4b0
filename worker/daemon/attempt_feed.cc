#include "worker/daemon/attempt_feed.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/text/text.h"

namespace tandem {

void AttemptFeed::SetActivity(std::string_view activity) {
  const absl::MutexLock lock(mutex_);
  activity_ = activity;
}

std::string AttemptFeed::activity() const {
  const absl::MutexLock lock(mutex_);
  return activity_;
}

void AttemptFeed::Log(std::string_view bytes) {
  const absl::MutexLock lock(mutex_);
  Append(bytes);
}

void AttemptFeed::Note(std::string_view line) {
  const absl::MutexLock lock(mutex_);
  Append(absl::StrCat(at_line_start_ ? "" : "\n", "[tandem] ", line, "\n"));
}

void AttemptFeed::Append(std::string_view bytes) {
  if (bytes.empty()) return;
  const size_t room = kHeadBytes - std::min<uint64_t>(logged_bytes_, kHeadBytes);
  logged_bytes_ += bytes.size();
  at_line_start_ = bytes.back() == '\n';
  pending_.mutable_log()->append(bytes.substr(0, room));
  if (bytes.size() > room) AppendKeepingEnd(tail_, bytes.substr(room), kTailBytes);
}

uint64_t AttemptFeed::EndLog() {
  const absl::MutexLock lock(mutex_);
  if (tail_.empty()) return 0;
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kTailBytes));
  const uint64_t dropped = logged_bytes_ - kHeadBytes - tail_.size();
  std::string& log = *pending_.mutable_log();
  if (dropped > 0) absl::StrAppend(&log, "\n[tandem] ", dropped, " bytes of output are left out\n");
  log += std::exchange(tail_, "");
  return dropped;
}

void AttemptFeed::AddSamples(const v1::PairSamples& pair) {
  const absl::MutexLock lock(mutex_);
  v1::PairSamples& numbered = *pending_.add_samples();
  numbered = pair;
  numbered.set_pair(pairs_++);
}

v1::AttemptOutput AttemptFeed::Unacknowledged() const {
  const absl::MutexLock lock(mutex_);
  return pending_;
}

void AttemptFeed::Acknowledge(const v1::AttemptOutput& output) {
  const absl::MutexLock lock(mutex_);
  pending_.mutable_log()->erase(0, output.log().size());
  pending_.set_log_offset(pending_.log_offset() + output.log().size());
  pending_.mutable_samples()->DeleteSubrange(0, output.samples_size());
}

}  // namespace tandem
