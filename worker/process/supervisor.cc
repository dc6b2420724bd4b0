#include "worker/process/supervisor.h"

#include "absl/strings/str_format.h"
#include "worker/job/job_error.h"
#include "worker/process/process_tree.h"

namespace tandem {
namespace {

uint64_t KernelKills() { return NumberAfter("/proc/vmstat", "oom_kill "); }

}  // namespace

Supervisor::Supervisor(absl::Duration timeout, MemoryLimit memory_limit, const JobCgroup* cgroup,
                       AttemptFeed& feed, std::stop_token stop)
    : timeout_(timeout),
      memory_limit_(memory_limit),
      cgroup_(cgroup),
      feed_(feed),
      stop_(std::move(stop)),
      kernel_kills_at_start_(KernelKills()) {}

absl::Status Supervisor::CheckLimits() {
  if (stop_.stop_requested()) return absl::CancelledError("stopped");
  if (since_start_.Elapsed() - extension_ > timeout_) {
    return JobError(v1::ERROR_KIND_TIMEOUT,
                    absl::StrFormat("the job was still running after %g s (timeout_seconds)",
                                    absl::ToDoubleSeconds(timeout_)));
  }
  if (since_memory_check_.Elapsed() < absl::Milliseconds(100)) return absl::OkStatus();
  since_memory_check_ = {};
  return CheckMemory();
}

// Polls, as few workers have a cgroup, and RLIMIT_AS counts what GPU drivers merely reserve.
absl::Status Supervisor::CheckMemory() const {
  for (const auto measure : {&ForkServer::ChildrenResidentBytes, &ForkServer::ChildrenExactBytes}) {
    uint64_t bytes = 0;
    for (const auto& server : servers_) bytes += (*server.*measure)();
    if (bytes <= memory_limit_.bytes) return absl::OkStatus();
  }
  return JobError(v1::ERROR_KIND_OUT_OF_MEMORY,
                  absl::StrFormat("the job's processes took more than %d MiB (%s)",
                                  memory_limit_.bytes >> 20, memory_limit_.source));
}

void Supervisor::SubjectStarted(std::shared_ptr<ForkServer> server, pid_t pid) {
  if (cgroup_ != nullptr && !cgroup_->Add(pid).ok()) {
    feed_.Note("a subject could not join the job's cgroup, so its memory is limited by polling");
  }
  servers_.insert(std::move(server));
  ++live_subjects_;
}

void Supervisor::SubjectEnded() {
  if (--live_subjects_ == 0) KillStrays();
}

bool Supervisor::KernelKilledForMemory() const { return KernelKills() > kernel_kills_at_start_; }

void Supervisor::KillStrays() {
  for (const auto& server : servers_) server->KillStrays();
}

}  // namespace tandem
