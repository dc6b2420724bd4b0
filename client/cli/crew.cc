#include "client/cli/crew.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/process.h"
#include "core/placement.h"
#include "core/text.h"
#include "core/vocabulary.h"
#include "worker/cpu.h"
#include "worker/gpus.h"

namespace tandem {
namespace {

constexpr int kMaxStarts = 4;
// How `tandem worker` exits when it cannot run jobs, however often it is started.
constexpr int kBadInputStatus = 2;

std::string NameOfWorker(const std::string& device) {
  return ToValidUtf8(absl::StrCat(HostName(), "-", device));
}

std::string LastWords(const fs::path& log) {
  const std::string text = ReadFile(log).value_or("");
  return std::string(
      absl::StripPrefix(LastLines(absl::StripAsciiWhitespace(text), 1, 4096), "tandem: "));
}

// The same for every command on this database, so that a worker finds the spool of a killed one.
fs::path StateFolderFor(const fs::path& database) {
  std::error_code ignored;
  return UserFolder("XDG_STATE_HOME", ".local/state") / "embedded" /
         Digest({HostName(), fs::weakly_canonical(database, ignored)}).substr(0, 16);
}

}  // namespace

Crew::Crew(Connection& connection, std::string batch_id, std::set<std::string> devices,
           HostFlags host, Notify notify)
    : connection_(connection),
      batch_id_(std::move(batch_id)),
      devices_(std::move(devices)),
      host_(std::move(host)),
      notify_(std::move(notify)),
      folder_(StateFolderFor(connection.database())) {}

Crew::~Crew() {
  std::erase_if(members_, [](const Member& member) { return member.pid == 0; });
  for (const Member& member : members_) kill(member.pid, SIGTERM);
  for (const Member& member : members_) {
    const std::optional<int> status = WaitForExit(member.pid, absl::Seconds(15));
    if (!status) {
      kill(member.pid, SIGKILL);
      WaitForExit(member.pid, absl::Seconds(1));
    } else if (*status == 0 && ListFolder(FolderOf(member) / "spool").empty()) {
      RemoveTree(FolderOf(member));
    }
  }
  if (lock_) rmdir(folder_.c_str());
}

absl::Status Crew::Tend() {
  if (!lock_) {
    ABSL_ASSIGN_OR_RETURN(lock_,
                          TryLockFile(fs::path(connection_.socket()).replace_extension("crew")));
    if (!lock_) {
      if (!std::exchange(said_waiting_, true))
        notify_("another command's workers have the devices");
      return absl::OkStatus();
    }
    ChooseMembers();
  }
  for (size_t i = 0; i < members_.size();) {
    ABSL_ASSIGN_OR_RETURN(const bool of_use, KeepRunning(members_[i]));
    if (of_use) {
      ++i;
    } else {
      members_.erase(members_.begin() + static_cast<ptrdiff_t>(i));
      if (members_.empty()) members_.push_back({.device = std::string(kCpu)});
    }
  }
  return skipped_ ? absl::OkStatus() : SkipJobsOnceAllAreConnected();
}

void Crew::ChooseMembers() {
  for (const LocalDevice& gpu : DiscoverGpus()) {
    if (std::ranges::any_of(
            devices_, [&](const auto& wanted) { return DeviceMatches(wanted, gpu.device); })) {
      members_.push_back({.device = gpu.address});
    }
  }
  if (members_.empty() || devices_.contains(std::string(kCpu))) {
    members_.push_back({.device = std::string(kCpu)});
  }
  // Each gets cores of its own, so that one's compiler cannot slow another's timing.
  const std::vector<int> cores = AllowedCores();
  const size_t share = cores.size() / members_.size();
  for (size_t i = 0; members_.size() > 1 && share > 0 && i < members_.size(); ++i) {
    members_[i].cores = absl::StrJoin(std::span(cores).subspan(i * share, share), ",");
  }
}

absl::Status Crew::Start(Member& member) {
  ABSL_RETURN_IF_ERROR(MakeFolders(FolderOf(member)));
  const fs::path log_file = FolderOf(member) / "log";
  const Fd log(open(log_file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (!log.valid())
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot write ", log_file.string()));
  SpawnOptions options{
      .argv = {kThisProgram, "worker", "--server", connection_.address(), "--device", member.device,
               "--name", NameOfWorker(member.device), "--state-dir", FolderOf(member), "--batch",
               batch_id_, "--parent-pid", absl::StrCat(getpid())},
      .fds = {log.get(), log.get()}};
  if (!member.cores.empty()) options.argv.push_back("--cores=" + member.cores);
  for (const std::string& python : host_.pythons) options.argv.push_back("--python=" + python);
  ABSL_ASSIGN_OR_RETURN(member.pid, Spawn(options));
  ++member.starts;
  return absl::OkStatus();
}

absl::StatusOr<bool> Crew::KeepRunning(Member& member) {
  if (member.pid != 0) {
    const std::optional<int> status = WaitForExit(member.pid, absl::ZeroDuration());
    if (!status) return true;
    member.pid = 0;
    const std::string why = LastWords(FolderOf(member) / "log");
    if (WIFEXITED(*status) && WEXITSTATUS(*status) == kBadInputStatus) {
      RemoveTree(FolderOf(member) / "log");
      if (member.device == kCpu) return absl::FailedPreconditionError(why);
      notify_(absl::StrCat(member.device, " goes unused: ", why));
      return false;
    }
    const std::string death =
        absl::StrCat("the worker for ", member.device, " ", DescribeExit(*status));
    if (member.starts >= kMaxStarts) return absl::InternalError(absl::StrCat(death, ": ", why));
    notify_(death + "; starting another");
  }
  ABSL_RETURN_IF_ERROR(Start(member));
  return true;
}

absl::Status Crew::SkipJobsOnceAllAreConnected() {
  ABSL_ASSIGN_OR_RETURN(const v1::ListWorkersResponse fleet, connection_.ListWorkers());
  for (const Member& member : members_) {
    if (std::ranges::none_of(fleet.workers(), [&](const v1::WorkerStatus& status) {
          return status.worker().batch_id() == batch_id_ &&
                 status.worker().name() == NameOfWorker(member.device);
        })) {
      return absl::OkStatus();
    }
  }
  skipped_ = true;
  return connection_.SkipUnrunnableJobs(batch_id_);
}

}  // namespace tandem
