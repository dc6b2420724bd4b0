#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/expectations/files.h"
#include "tandem/v1/gate.pb.h"

namespace tandem {

// The files that --expected names.
class ExpectationFiles {
 public:
  // Refuses any that is malformed.
  static absl::StatusOr<ExpectationFiles> Read(const std::vector<std::string>& names,
                                               bool may_be_new);

  absl::Status CopyTo(v1::GateTerms& terms) const;

  // Rewrites them to agree with the report's jobs. What was flaky or unstable is not recorded.
  absl::Status Update(const v1::GateReport& report, std::vector<v1::Job> jobs);

 private:
  std::vector<ExpectationsText> files_;
};

}  // namespace tandem
