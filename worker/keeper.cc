#include "worker/keeper.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>

#include "absl/status/status_macros.h"
#include "worker/process_tree.h"

namespace tandem {
namespace {

constexpr int kProtocolFd = 3;
constexpr int kLifelineFd = 4;

// Returns whether `program` was among the children that had ended.
bool ReapChildren(pid_t program) {
  bool ended = false;
  for (pid_t pid = 0; (pid = waitpid(-1, nullptr, WNOHANG)) > 0;) ended |= pid == program;
  return ended;
}

}  // namespace

int RunKeeper(const std::vector<std::string>& argv) {
  prctl(PR_SET_NAME, "tandem-keeper");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // Only SIGKILL may end the keeper before its tree.
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  const Fd child_ended(signalfd(-1, &signals, SFD_CLOEXEC));

  const absl::StatusOr<pid_t> program =
      Spawn({.argv = argv, .fds = {STDOUT_FILENO, STDERR_FILENO, kProtocolFd}});
  if (!program.ok()) {
    std::cerr << program.status().message() << '\n';
    return 1;
  }
  close(kProtocolFd);

  std::array<pollfd, 2> events = {
      {{.fd = kLifelineFd, .events = POLLIN}, {.fd = child_ended.get(), .events = POLLIN}}};
  while (!ReapChildren(*program) &&
         TEMP_FAILURE_RETRY(poll(events.data(), events.size(), -1)) > 0) {
    signalfd_siginfo ignored;
    if (events[0].revents != 0 || read(child_ended.get(), &ignored, sizeof(ignored)) < 0) break;
  }
  if (!KillDescendants(getpid())) return 1;
  while (wait(nullptr) > 0) KillDescendants(getpid());
  return 0;
}

absl::StatusOr<KeptProcess> KeptProcess::Start(SpawnOptions options) {
  ABSL_ASSIGN_OR_RETURN(FdPair lifeline, MakeSocketPair());
  options.argv.insert(options.argv.begin(), {kThisProgram, std::string(kKeeperCommand)});
  options.fds.push_back(lifeline.theirs.get());
  ABSL_ASSIGN_OR_RETURN(const pid_t keeper, Spawn(options));
  return KeptProcess(keeper, std::move(lifeline.ours));
}

KeptProcess::~KeptProcess() {
  if (!lifeline_.valid()) return;
  lifeline_.Close();
  WaitForExit(keeper_, absl::Seconds(15));
}

}  // namespace tandem
