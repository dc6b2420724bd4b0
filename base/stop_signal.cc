#include "base/stop_signal.h"

#include <pthread.h>

#include <csignal>

#include "absl/synchronization/notification.h"

namespace tandem {

StopSignal::StopSignal() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // Respect nohup.
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  listener_ = std::thread([this, signals] {
    int received = 0;
    sigwait(&signals, &received);
    number_ = received;
    source_.request_stop();
  });
}

StopSignal::~StopSignal() {
  pthread_kill(listener_.native_handle(), SIGINT);
  listener_.join();
}

bool SleepUnlessStopped(const std::stop_token& stop, absl::Duration duration) {
  absl::Notification stopped;
  const std::stop_callback wake(stop, [&] { stopped.Notify(); });
  return !stopped.WaitForNotificationWithTimeout(duration);
}

}  // namespace tandem
