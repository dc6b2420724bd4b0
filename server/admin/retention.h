#pragma once

#include "absl/time/time.h"
#include "server/store/database/database_access.h"

namespace tandem {

// For how long an attempt's bulky outputs are kept after it ends. Results are kept for ever.
struct Retention {
  absl::Duration logs = absl::InfiniteDuration();
  absl::Duration artifacts = absl::InfiniteDuration();

  // Removes a little of what is too old, so as to hold up no lease. Call it often.
  absl::Status Apply(DatabaseAccess& database, absl::Time now) const;
};

}  // namespace tandem
