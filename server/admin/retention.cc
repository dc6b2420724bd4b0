#include "server/admin/retention.h"

#include "absl/status/status_macros.h"
#include "base/clock.h"
#include "server/store/database/maintenance.h"

namespace tandem {

absl::Status Retention::Apply(DatabaseAccess& database, absl::Time now) const {
  constexpr absl::Duration kMaxWriteTime = absl::Milliseconds(10);
  for (const auto& [age, remove] :
       {std::pair{logs, store::RemoveOldLogs}, {artifacts, store::RemoveOldArtifacts}}) {
    if (age == absl::InfiniteDuration()) continue;
    ABSL_RETURN_IF_ERROR(database.Write([&](Database& writer) -> absl::Status {
      bool found = true;
      for (const Stopwatch writing; found && writing.Elapsed() < kMaxWriteTime;) {
        ABSL_ASSIGN_OR_RETURN(found, remove(writer, now - age));
      }
      return absl::OkStatus();
    }));
  }
  return absl::OkStatus();
}

}  // namespace tandem
