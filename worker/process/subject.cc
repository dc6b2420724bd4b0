#include "worker/process/subject.h"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "core/text/text.h"
#include "worker/job/job_error.h"
#include "worker/process/process_tree.h"

namespace tandem {
namespace {

// This is longer than most samples, so the worker seldom wakes while a sample is being timed.
constexpr absl::Duration kPollInterval = absl::Milliseconds(100);
constexpr int kTailLines = 40;
constexpr size_t kTailBytes = 4096;
constexpr size_t kKeptOutputBytes = size_t{32} << 10;
constexpr size_t kMaxStacksBytes = 8192;
constexpr size_t kMaxMessageBytes = 2048;

// Python ends a crash's report with a list of modules, which can be longer than the whole tail.
std::string WithoutModuleList(std::string output) {
  if (const size_t start = output.rfind("\nExtension modules: "); start != std::string::npos) {
    output.erase(start, output.find('\n', start + 1) - start);
  }
  return output;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Subject>> Subject::Start(Supervisor& supervisor,
                                                        std::shared_ptr<ForkServer> server,
                                                        std::string_view side,
                                                        const v1::SpawnRequest& request) {
  std::unique_ptr<Subject> subject(new Subject(supervisor, std::move(server), side, request));
  ABSL_RETURN_IF_ERROR(subject->Fork());
  return subject;
}

Subject::~Subject() {
  Evict();
  // The folder may hold a copy of the weights, as AOTInductor unpacks its package there.
  RemoveTree(spawn_.scratch_dir());
}

absl::Status Subject::Fork() {
  const Stopwatch importing;
  ABSL_ASSIGN_OR_RETURN(ForkServer::Child child, server_->Fork(spawn_, supervisor_.stop()));
  supervisor_.ExtendDeadline(importing.Elapsed());
  pid_ = child.pid;
  socket_ = MessageSocket(std::move(child.socket));
  output_ = std::move(child.output);
  evicted_ = reaped_ = false;
  supervisor_.SubjectStarted(server_, pid_);
  return absl::OkStatus();
}

void Subject::Evict() {
  if (std::exchange(evicted_, true)) return;
  if (!reaped_) server_->KillAndReap(pid_).IgnoreError();
  ReadRemainingOutput();
  device_memory_.Clear();
  supervisor_.SubjectEnded();
}

absl::Status Subject::RestartIfEvicted() {
  if (!evicted_) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(Fork());
  for (v1::SubjectRequest request : std::exchange(setup_, {})) {
    if (request.has_prepare()) {
      request.mutable_prepare()->clear_outputs_file();
      request.mutable_prepare()->clear_trace_dir();
    }
    ABSL_RETURN_IF_ERROR(Call(request.has_load() ? "load" : "compile", request).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::SubjectReply> Subject::Call(std::string_view phase,
                                               const v1::SubjectRequest& request) {
  ABSL_RETURN_IF_ERROR(Send(phase, request));
  ABSL_ASSIGN_OR_RETURN(std::optional<v1::SubjectReply> reply, RunFor(absl::InfiniteDuration()));
  return *std::move(reply);
}

absl::Status Subject::Send(std::string_view phase, const v1::SubjectRequest& request) {
  if (request.has_load()) setup_.clear();
  ABSL_RETURN_IF_ERROR(RestartIfEvicted());
  if (request.has_load() || request.has_prepare()) setup_.push_back(request);
  if (reaped_) return absl::InternalError(absl::StrCat("the ", side_, " has already ended"));
  phase_ = phase;
  expected_reply_ = request.request_case();
  slices_.clear();
  since_poll_ = {};
  const absl::Status sent = socket_.Send(request);
  return sent.ok() ? sent : Explain(sent, /*device_full=*/false);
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
    status = Poll();
  }
  if (status.ok() && unfinished) return std::nullopt;
  const bool was_refused_memory =
      reply.device_memory().failed_allocations() > device_memory_.failed_allocations();
  if (reply.has_device_memory()) device_memory_ = reply.device_memory();
  server_->Preload(reply.imported_modules());
  if (status.ok()) status = CheckReply(reply, was_refused_memory);
  if (status.ok()) return reply;
  // Libraries report a lack of memory in many ways, so suspect any failure on a half-full GPU.
  const bool may_lack_memory =
      (ErrorOf(status).kind() == v1::ERROR_KIND_EXCEPTION || absl::IsOutOfRange(status)) &&
      (was_refused_memory || device_memory_.free_bytes() < device_memory_.total_bytes() / 2);
  return Explain(status, reply.failure().device_busy() || may_lack_memory);
}

absl::Status Subject::CheckReply(const v1::SubjectReply& reply, bool was_refused_memory) const {
  if (reply.has_failure()) {
    const v1::Failure& failure = reply.failure();
    v1::Error error =
        ErrorOf(JobError(failure.kind(), failure.message().substr(0, kMaxMessageBytes)));
    error.set_traceback(ToValidUtf8(failure.traceback().substr(0, kMaxStacksBytes)));
    return JobError(error);
  }
  if (static_cast<int>(reply.reply_case()) != expected_reply_) {
    return absl::DataLossError("answered the wrong request");
  }
  // After a failed allocation cuDNN picks a slower algorithm, which would distort a side's timing.
  if (was_refused_memory && supervisor_.live_subjects() > 1 && side_ != "reference") {
    return JobError(
        v1::ERROR_KIND_OUT_OF_MEMORY,
        absl::StrCat("the ", side_, " could not get all the GPU memory that it asked for"));
  }
  return absl::OkStatus();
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
        absl::ToTimespec(std::clamp(end - MonotonicNow(), absl::ZeroDuration(), kPollInterval));
    ppoll(events.data(), events.size(), &timeout, nullptr);
    if (events[0].revents != 0) return absl::OkStatus();
    if (events[1].revents != 0 && !ReadOutput()) output_.Close();
    if (MonotonicNow() >= end) return absl::DeadlineExceededError("the slice is over");
    if (waited.Elapsed() < kPollInterval) continue;
    waited = {};
    ABSL_RETURN_IF_ERROR(Poll());
  }
}

absl::Status Subject::Poll() {
  ABSL_RETURN_IF_ERROR(supervisor_.CheckLimits());
  if (since_poll_.Elapsed() < kPollInterval) return absl::OkStatus();
  since_poll_ = {};
  // Check the pid too: a child of the subject can hold the socket open after the subject has died.
  return IsAlive(pid_) ? absl::OkStatus() : absl::OutOfRangeError("died");
}

bool Subject::ReadOutput() {
  const std::string bytes = ReadSome(output_.get());
  supervisor_.feed().Log(bytes);
  AppendKeepingEnd(output_tail_, bytes, kKeptOutputBytes);
  return !bytes.empty();
}

void Subject::ReadRemainingOutput() {
  // Limit the reads, as a stray process may never stop writing.
  for (int reads = 0; reads < 16 && ReadOutput(); ++reads) {
  }
}

absl::Status Subject::Explain(const absl::Status& failure, bool device_full) {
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
  error.set_log_tail(
      ToValidUtf8(LastLines(WithoutModuleList(output_tail_), kTailLines, kTailBytes)));
  const bool contention = supervisor_.live_subjects() > 1 &&
                          (device_full || error.kind() == v1::ERROR_KIND_OUT_OF_MEMORY);
  return contention ? MarkAsContention(JobError(error)) : JobError(error);
}

v1::Error Subject::ExplainDeath() {
  // The socket closes just before the process dies. Wait, or our SIGKILL would look like the cause.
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
  // Python writes the stacks a few bytes at a time, so wait until the file stops growing.
  std::string stacks;
  for (const Stopwatch waited; waited.Elapsed() < absl::Seconds(2);) {
    absl::SleepFor(absl::Milliseconds(50));
    const std::string earlier = std::exchange(stacks, ReadFile(spawn_.stacks_file()).value_or(""));
    if (!stacks.empty() && stacks == earlier) break;
  }
  supervisor_.feed().Note(absl::StrCat("the ", side_, "'s Python stacks:\n", stacks));
  return ToValidUtf8(stacks.substr(0, kMaxStacksBytes));
}

}  // namespace tandem
