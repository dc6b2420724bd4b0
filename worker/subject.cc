#include "worker/subject.h"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "core/text.h"
#include "worker/job_error.h"
#include "worker/process_tree.h"

namespace tandem {
namespace {

// Longer than most samples, so that the worker seldom wakes while one is being timed.
constexpr absl::Duration kBetweenLooks = absl::Milliseconds(100);
constexpr int kTailLines = 40;
constexpr size_t kTailBytes = 4096;
constexpr size_t kMaxStacksBytes = 8192;
constexpr size_t kMaxMessageBytes = 2048;

}  // namespace

absl::StatusOr<std::unique_ptr<Subject>> Subject::Start(Supervisor& supervisor,
                                                        std::shared_ptr<ForkServer> server,
                                                        std::string_view side,
                                                        const v1::SpawnRequest& request) {
  const Stopwatch importing;
  ABSL_ASSIGN_OR_RETURN(ForkServer::Child child, server->Fork(request, supervisor.stop()));
  supervisor.Excuse(importing.Elapsed());
  return std::unique_ptr<Subject>(
      new Subject(supervisor, std::move(server), side, request.stacks_file(), std::move(child)));
}

Subject::Subject(Supervisor& supervisor, std::shared_ptr<ForkServer> server, std::string_view side,
                 std::string stacks_file, ForkServer::Child child)
    : supervisor_(supervisor),
      server_(std::move(server)),
      side_(side),
      stacks_file_(std::move(stacks_file)),
      pid_(child.pid),
      socket_(std::move(child.socket)),
      output_(std::move(child.output)) {
  supervisor_.SubjectStarted(server_, pid_);
}

Subject::~Subject() {
  if (!reaped_) server_->KillAndReap(pid_).IgnoreError();
  ReadRemainingOutput();
  supervisor_.SubjectEnded();
}

absl::StatusOr<v1::SubjectReply> Subject::Call(std::string_view phase,
                                               const v1::SubjectRequest& request) {
  ABSL_RETURN_IF_ERROR(Send(phase, request));
  ABSL_ASSIGN_OR_RETURN(std::optional<v1::SubjectReply> reply, RunFor(absl::InfiniteDuration()));
  return *std::move(reply);
}

absl::Status Subject::Send(std::string_view phase, const v1::SubjectRequest& request) {
  if (reaped_) return absl::InternalError(absl::StrCat("the ", side_, " has already ended"));
  phase_ = phase;
  expected_reply_ = request.request_case();
  slices_.clear();
  since_look_ = {};
  const absl::Status sent = socket_.Send(request);
  return sent.ok() ? sent : Explain(sent, /*device_busy=*/false);
}

absl::StatusOr<std::optional<v1::SubjectReply>> Subject::RunFor(absl::Duration slice) {
  v1::SubjectReply reply;
  const absl::Duration start = MonotonicNow();
  kill(-pid_, SIGCONT);
  absl::Status status =
      socket_.Receive(reply, [&](int fd) { return AwaitReply(fd, start + slice); });
  const bool unfinished = absl::IsDeadlineExceeded(status);
  if (status.ok() || unfinished) {
    kill(-pid_, SIGSTOP);
    slices_.emplace_back(start, MonotonicNow());
    if (!unfinished) ReadRemainingOutput();
    status = Look();
  }
  if (status.ok() && unfinished) return std::nullopt;
  if (status.ok() && reply.has_failure()) {
    status =
        JobError(reply.failure().kind(), reply.failure().message().substr(0, kMaxMessageBytes));
  } else if (status.ok() && static_cast<int>(reply.reply_case()) != expected_reply_) {
    status = absl::DataLossError("answered another request");
  }
  if (!status.ok()) return Explain(status, reply.failure().device_busy());
  return reply;
}

absl::Duration Subject::TimeRunning(absl::Duration from, absl::Duration to) const {
  absl::Duration total;
  for (const auto& [start, end] : slices_) {
    total += std::max(std::min(end, to) - std::max(start, from), absl::ZeroDuration());
  }
  return total;
}

absl::Status Subject::AwaitReply(int fd, absl::Duration end) {
  for (Stopwatch waited;;) {
    std::array<pollfd, 2> events = {
        {{.fd = fd, .events = POLLIN}, {.fd = output_.get(), .events = POLLIN}}};
    const timespec timeout =
        absl::ToTimespec(std::clamp(end - MonotonicNow(), absl::ZeroDuration(), kBetweenLooks));
    ppoll(events.data(), events.size(), &timeout, nullptr);
    if (events[0].revents != 0) return absl::OkStatus();
    if (events[1].revents != 0 && !ReadOutput()) output_.Close();
    if (MonotonicNow() >= end) return absl::DeadlineExceededError("the slice is over");
    if (waited.Elapsed() < kBetweenLooks) continue;
    waited = {};
    ABSL_RETURN_IF_ERROR(Look());
  }
}

absl::Status Subject::Look() {
  ABSL_RETURN_IF_ERROR(supervisor_.CheckLimits());
  if (since_look_.Elapsed() < kBetweenLooks) return absl::OkStatus();
  since_look_ = {};
  // A child of the subject's can hold the socket open after it has died.
  return IsAlive(pid_) ? absl::OkStatus() : absl::OutOfRangeError("died");
}

bool Subject::ReadOutput() {
  const std::string bytes = ReadSome(output_.get());
  supervisor_.feed().Log(bytes);
  AppendKeepingEnd(output_tail_, bytes, kTailBytes);
  return !bytes.empty();
}

void Subject::ReadRemainingOutput() {
  // Bounded, as a stray process may never stop writing.
  for (int reads = 0; reads < 16 && ReadOutput(); ++reads) {
  }
}

absl::Status Subject::Explain(const absl::Status& failure, bool device_busy) {
  if (absl::IsCancelled(failure)) return failure;
  v1::Error error = absl::IsOutOfRange(failure) ? ExplainDeath() : ErrorOf(failure);
  if (absl::IsDataLoss(failure)) {
    error.set_kind(v1::ERROR_KIND_CRASH);
    error.set_message(absl::StrCat("the ", side_, " ", error.message()));
  }
  if (error.kind() == v1::ERROR_KIND_TIMEOUT) error.set_stacks(CollectStacks());
  ReadRemainingOutput();
  error.set_side(side_);
  error.set_phase(phase_);
  error.set_log_tail(ToValidUtf8(LastLines(output_tail_, kTailLines, kTailBytes)));
  const bool crowded = supervisor_.live_subjects() > 1 &&
                       (device_busy || error.kind() == v1::ERROR_KIND_OUT_OF_MEMORY);
  return crowded ? MarkCrowded(JobError(error)) : JobError(error);
}

v1::Error Subject::ExplainDeath() {
  // Its socket closes a moment before it is dead, and our SIGKILL must not pass for the cause.
  for (const Stopwatch waited; IsAlive(pid_) && waited.Elapsed() < absl::Seconds(2);) {
    ReadOutput();
    absl::SleepFor(absl::Milliseconds(2));
  }
  const bool lingered = IsAlive(pid_);
  const absl::StatusOr<int> wait_status = server_->KillAndReap(pid_);
  reaped_ = true;
  if (!wait_status.ok()) return ErrorOf(wait_status.status());
  v1::Error error;
  if (!lingered && WIFSIGNALED(*wait_status) && WTERMSIG(*wait_status) == SIGKILL &&
      supervisor_.KernelKilledForMemory()) {
    error.set_kind(v1::ERROR_KIND_OUT_OF_MEMORY);
    error.set_message(absl::StrCat("the kernel killed the ", side_, " for lack of memory"));
  } else {
    error.set_kind(v1::ERROR_KIND_CRASH);
    error.set_message(absl::StrCat("the ", side_, " ",
                                   lingered ? "closed its socket" : DescribeExit(*wait_status),
                                   " without answering"));
  }
  return error;
}

std::string Subject::CollectStacks() {
  kill(pid_, SIGUSR1);
  kill(pid_, SIGCONT);
  // They are written a few bytes at a time, so wait until the file has stopped growing.
  std::string stacks;
  for (const Stopwatch waited; waited.Elapsed() < absl::Seconds(2);) {
    absl::SleepFor(absl::Milliseconds(50));
    const std::string earlier = std::exchange(stacks, ReadFile(stacks_file_).value_or(""));
    if (!stacks.empty() && stacks == earlier) break;
  }
  supervisor_.feed().Note(absl::StrCat("the ", side_, "'s Python stacks:\n", stacks));
  return ToValidUtf8(stacks.substr(0, kMaxStacksBytes));
}

}  // namespace tandem
