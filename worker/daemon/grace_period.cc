#include "worker/daemon/grace_period.h"

#include <csignal>

#include "absl/log/log.h"
#include "absl/synchronization/notification.h"
#include "base/clock.h"
#include "base/log_field.h"

namespace tandem {
namespace {

// Waits for `stop`. Returns false if `cancelled` fired instead.
bool AwaitStop(const std::stop_token& stop, const std::stop_token& cancelled) {
  absl::Notification woken;
  std::stop_source either;
  const std::stop_callback wake(either.get_token(), [&] { woken.Notify(); });
  const std::stop_callback on_stop(stop, [&] { either.request_stop(); });
  const std::stop_callback on_cancel(cancelled, [&] { either.request_stop(); });
  woken.WaitForNotification();
  return !cancelled.stop_requested();
}

// Waits for a second signal. StopSignal has blocked the signals everywhere, and takes the first.
bool SignalArrives(absl::Duration within) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  const timespec timeout = absl::ToTimespec(within);
  return sigtimedwait(&signals, nullptr, &timeout) > 0;
}

}  // namespace

GracePeriod::GracePeriod(const std::stop_token& first_signal, absl::Duration length)
    : clock_([this, first_signal, length](const std::stop_token& cancelled) {
        if (!AwaitStop(first_signal, cancelled)) return;
        LOG_IF(INFO, length > absl::ZeroDuration())
            << "stopping after the current job"
            << Field("grace_seconds", absl::ToDoubleSeconds(length));
        const Stopwatch waited;
        while (waited.Elapsed() < length && !cancelled.stop_requested() &&
               !SignalArrives(absl::Milliseconds(50))) {
        }
        over_.request_stop();
      }) {}

}  // namespace tandem
