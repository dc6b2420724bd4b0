#include "worker/device/clock_lock.h"

#include <sys/file.h>
#include <unistd.h>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/log_field.h"
#include "worker/device/vendors/vendor.h"

namespace tandem {
namespace {

// Returns the name of the record file. Only Intel's tiles have a clock apart from their card's.
std::string RecordOf(const LocalDevice& gpu) {
  return "clocks-" + (gpu.tiles.empty() ? gpu.card_id : DeviceLocks::OfGpu(gpu).front().file);
}

}  // namespace

absl::StatusOr<ClockLock> ClockLock::Take(const LocalDevice& gpu, std::optional<uint32_t> mhz,
                                          const DeviceLocks& locks) {
  const Vendor* vendor = VendorOf(gpu);
  if (vendor == nullptr) {
    return absl::InvalidArgumentError(
        "--lock-clocks is for GPUs; give a CPU the 'performance' governor (see tandem doctor)");
  }
  ABSL_ASSIGN_OR_RETURN(Fd record, locks.OpenFile(RecordOf(gpu)));
  flock(record.get(), LOCK_SH);
  if (const absl::Status locked = vendor->lock_clocks(gpu, mhz); !locked.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat("--lock-clocks, which needs root, failed: ", locked.message()));
  }
  WriteAll(record.get(), "locked\n").IgnoreError();
  return ClockLock(gpu, std::move(record));
}

void ClockLock::ReleaseAbandoned(const LocalDevice& gpu, const DeviceLocks& locks) {
  if (VendorOf(gpu) == nullptr || !Exists(locks.folder() / RecordOf(gpu))) return;
  if (absl::StatusOr<Fd> record = locks.OpenFile(RecordOf(gpu)); record.ok()) {
    const ClockLock adopted(gpu, *std::move(record));
  }
}

ClockLock::~ClockLock() {
  if (!record_.valid()) return;
  flock(record_.get(), LOCK_UN);
  if (flock(record_.get(), LOCK_EX | LOCK_NB) != 0 || lseek(record_.get(), 0, SEEK_END) <= 0)
    return;
  const absl::Status unlocked = VendorOf(gpu_)->unlock_clocks(gpu_);
  if (unlocked.ok() && ftruncate(record_.get(), 0) == 0) return;
  LOG(WARNING) << "the GPU's clock may still be locked" << Field("cause", unlocked.message());
}

}  // namespace tandem
