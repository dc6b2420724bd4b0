#include "worker/process/reaper.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "worker/process/job_user.h"
#include "worker/process/process_tree.h"

namespace tandem {
namespace {

constexpr int kProtocolFd = 3;
constexpr int kLifelineFd = 4;
// The program's variables reach the reaper under this prefix. A job chooses some variables, such as
// LD_PRELOAD, and they must not act on the reaper, which may be root.
constexpr std::string_view kProgramPrefix = "TANDEM_KEPT_";

EnvChanges Wrapped(const EnvChanges& changes) {
  EnvChanges wrapped;
  for (const auto& [name, value] : changes) {
    wrapped.emplace(name, std::nullopt);
    if (value) wrapped[absl::StrCat(kProgramPrefix, name)] = value;
  }
  return wrapped;
}

EnvChanges Unwrapped() {
  EnvChanges changes;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::pair<std::string, std::string> variable =
        absl::StrSplit(*entry, absl::MaxSplits('=', 1));
    if (!variable.first.starts_with(kProgramPrefix)) continue;
    changes.emplace(variable.first, std::nullopt);
    changes[variable.first.substr(kProgramPrefix.size())] = variable.second;
  }
  return changes;
}

// Returns the wait status of `program`, if it was among the children that had ended.
std::optional<int> ReapChildren(pid_t program) {
  std::optional<int> ended;
  int status = 0;
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (pid == program) ended = status;
  }
  return ended;
}

absl::StatusOr<pid_t> StartProgram(const std::vector<std::string>& arguments) {
  if (arguments.size() < 2) return absl::InvalidArgumentError("there is no program to run");
  const SpawnOptions options{.argv = {arguments.begin() + 1, arguments.end()},
                             .env = Unwrapped(),
                             .fds = {STDOUT_FILENO, STDERR_FILENO, kProtocolFd}};
  if (arguments[0].empty()) return Spawn(options);
  ABSL_ASSIGN_OR_RETURN(const JobUser user, JobUser::Find(arguments[0]));
  return user.Spawn(options);
}

}  // namespace

int RunReaper(const std::vector<std::string>& arguments) {
  prctl(PR_SET_NAME, "tandem-reaper");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // Only SIGKILL may end the reaper before its tree.
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  const Fd child_ended(signalfd(-1, &signals, SFD_CLOEXEC));

  const absl::StatusOr<pid_t> program = StartProgram(arguments);
  if (!program.ok()) {
    std::cerr << program.status().message() << '\n';
    return 1;
  }
  close(kProtocolFd);

  std::array<pollfd, 2> events = {
      {{.fd = kLifelineFd, .events = POLLIN}, {.fd = child_ended.get(), .events = POLLIN}}};
  std::optional<int> status = ReapChildren(*program);
  while (!status && TEMP_FAILURE_RETRY(poll(events.data(), events.size(), -1)) > 0) {
    signalfd_siginfo ignored;
    if (events[0].revents != 0 || read(child_ended.get(), &ignored, sizeof(ignored)) < 0) break;
    status = ReapChildren(*program);
  }
  if (!KillDescendants(getpid())) return 1;
  while (wait(nullptr) > 0) KillDescendants(getpid());
  if (status) send(kLifelineFd, &*status, sizeof(*status), MSG_NOSIGNAL);
  return 0;
}

absl::StatusOr<ReapedProcess> ReapedProcess::Start(SpawnOptions options, const std::string& user) {
  ABSL_ASSIGN_OR_RETURN(FdPair lifeline, MakeSocketPair());
  options.argv.insert(options.argv.begin(), {kThisProgram, std::string(kReaperCommand), user});
  options.env = Wrapped(options.env);
  options.fds.push_back(lifeline.theirs.get());
  ABSL_ASSIGN_OR_RETURN(const pid_t reaper, Spawn(options));
  return ReapedProcess(reaper, std::move(lifeline.ours));
}

std::optional<int> ReapedProcess::ProgramStatus() const {
  int status = 0;
  const ssize_t count = recv(lifeline_.get(), &status, sizeof(status), MSG_DONTWAIT);
  return std::cmp_equal(count, sizeof(status)) ? std::optional(status) : std::nullopt;
}

ReapedProcess::~ReapedProcess() {
  if (!lifeline_.valid()) return;
  lifeline_.Close();
  WaitForExit(reaper_, absl::Seconds(15));
}

}  // namespace tandem
