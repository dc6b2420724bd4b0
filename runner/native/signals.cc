#include "runner/native/signals.h"

#include <execinfo.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <string_view>

namespace tandem::native {
namespace {

void PrintStack(int number) {
  const int interrupted_errno = errno;
  constexpr std::string_view kHeading = "Stack of tandem-native (most recent call first):\n";
  if (write(STDERR_FILENO, kHeading.data(), kHeading.size()) > 0) {
    std::array<void*, 32> frames;
    backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
  }
  if (number != SIGUSR1) raise(number);
  errno = interrupted_errno;
}

}  // namespace

void InstallFaultHandlers() {
  // The first call of backtrace loads a library, which a signal handler must not do.
  void* frame = nullptr;
  backtrace(&frame, 1);

  struct sigaction action = {};
  action.sa_handler = PrintStack;
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
  action.sa_flags = SA_RESETHAND;
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT}) {
    sigaction(number, &action, nullptr);
  }
  // Unblock all signals: any that the model's Python code blocked stay blocked through exec.
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace tandem::native
