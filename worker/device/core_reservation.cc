#include "worker/device/core_reservation.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "absl/status/status_macros.h"
#include "base/stop_signal.h"

namespace tandem {
namespace {

constexpr off_t kRowBytes = off_t{1} << 20;

// Returns false if another process holds the range. If files cannot be locked at all, returns true.
bool SetLock(const Fd& file, int type, off_t start, off_t length) {
  struct flock range{};
  range.l_type = static_cast<int16_t>(type);
  range.l_whence = SEEK_SET;
  range.l_start = start;
  range.l_len = length;
  return fcntl(file.get(), F_OFD_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

absl::Status Await(absl::FunctionRef<bool()> done, absl::FunctionRef<void()> on_wait,
                   const std::stop_token& stop) {
  for (bool first = true; !done(); first = false) {
    if (first) on_wait();
    if (!SleepUnlessStopped(stop, absl::Milliseconds(50))) return absl::CancelledError("stopped");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CoreReservation> CoreReservation::Open(const DeviceLocks& locks,
                                                      std::vector<int> cores) {
  CoreReservation reservation;
  ABSL_ASSIGN_OR_RETURN(reservation.file_, locks.OpenFile("turns"));
  reservation.cores_ = std::move(cores);
  return reservation;
}

absl::Status CoreReservation::BeginMeasuring(absl::FunctionRef<void()> on_wait,
                                             const std::stop_token& stop) {
  const auto try_once = [&] {
    const bool begun = TryLock(Row::kQueue, F_RDLCK) && TryLock(Row::kWork, F_RDLCK);
    Unlock(Row::kQueue);
    return begun;
  };
  return Await(try_once, on_wait, stop);
}

absl::Status CoreReservation::BeginBuilding(absl::FunctionRef<void()> on_wait,
                                            const std::stop_token& stop) {
  return Await([&] { return TryLock(Row::kQueue, F_WRLCK) && TryLock(Row::kWork, F_WRLCK); },
               on_wait, stop);
}

void CoreReservation::End() {
  Unlock(Row::kWork);
  Unlock(Row::kQueue);
}

bool CoreReservation::TryLock(Row row, int type) {
  const bool all = std::ranges::all_of(cores_, [&](int core) {
    return SetLock(file_, type, static_cast<int>(row) * kRowBytes + core, 1);
  });
  if (!all) Unlock(row);
  return all;
}

void CoreReservation::Unlock(Row row) {
  if (file_.valid()) SetLock(file_, F_UNLCK, static_cast<int>(row) * kRowBytes, kRowBytes);
}

}  // namespace tandem
