// Deletes old logs and artifacts. Results are never deleted.

#pragma once

#include "absl/time/time.h"
#include "server/store/database/database_access.h"

namespace tandem {

// How long an attempt's logs and artifacts are kept after the attempt ends.
struct Retention {
  absl::Duration logs = absl::InfiniteDuration();
  absl::Duration artifacts = absl::InfiniteDuration();

  // Deletes a few expired outputs, briefly enough not to delay leases. Call this often.
  absl::Status Apply(DatabaseAccess& database, absl::Time now) const;
};

}  // namespace tandem
