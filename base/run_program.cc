#include "base/run_program.h"

#include <sys/mman.h>

#include <cerrno>
#include <csignal>
#include <optional>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/stopwatch.h"

namespace tandem {
namespace {

absl::StatusOr<std::string> ReadBack(const Fd& file) {
  return ReadFile(absl::StrCat("/proc/self/fd/", file.get()));
}

}  // namespace

absl::StatusOr<EndedProgram> RunProgram(const std::vector<std::string>& argv, const EnvChanges& env,
                                        absl::Duration timeout,
                                        absl::FunctionRef<bool()> cancelled) {
  // Not pipes, which something that it leaves running, such as ssh's master, would hold open.
  const Fd output(memfd_create("output", MFD_CLOEXEC));
  const Fd errors(memfd_create("errors", MFD_CLOEXEC));
  if (!output.valid() || !errors.valid()) return absl::ErrnoToStatus(errno, "cannot make a file");
  ABSL_ASSIGN_OR_RETURN(const pid_t pid,
                        Spawn({.argv = argv, .env = env, .fds = {output.get(), errors.get()}}));
  for (const Stopwatch running;;) {
    if (const std::optional<int> status = WaitForExit(pid, absl::Milliseconds(50))) {
      ABSL_ASSIGN_OR_RETURN(std::string text, ReadBack(output));
      return EndedProgram{*status, std::move(text), ReadBack(errors).value_or("")};
    }
    const bool interrupted = cancelled();
    if (!interrupted && running.Elapsed() < timeout) continue;
    kill(-pid, SIGKILL);
    WaitForExit(pid, absl::Seconds(1));
    if (interrupted) return absl::CancelledError("interrupted");
    return absl::DeadlineExceededError(absl::StrCat(argv[0], " did not answer"));
  }
}

}  // namespace tandem
