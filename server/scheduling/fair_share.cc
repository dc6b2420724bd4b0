#include "server/scheduling/fair_share.h"

#include <cmath>

namespace tandem {

FairShare::Share FairShare::Of(const std::string& submitter, const std::string& kind,
                               absl::Duration now) const {
  constexpr absl::Duration kHalfLife = absl::Minutes(15);
  const auto found = accounts_.find({submitter, kind});
  if (found == accounts_.end()) return {};
  const auto& [share, as_of] = found->second;
  return {share.running,
          share.recent_seconds * std::exp2(-absl::FDivDuration(now - as_of, kHalfLife))};
}

void FairShare::Start(const std::string& submitter, const std::string& kind) {
  ++accounts_[{submitter, kind}].share.running;
}

void FairShare::End(const std::string& submitter, const std::string& kind, absl::Duration length,
                    absl::Duration now) {
  const Share before = Of(submitter, kind, now);
  accounts_[{submitter, kind}] = {
      {before.running - 1, before.recent_seconds + absl::ToDoubleSeconds(length)}, now};
}

}  // namespace tandem
