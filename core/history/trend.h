// From a series' results to its changes, each with its likely cause.

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/history/conditions.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

// A commit's place in its project's order, and then its key.
using CommitOrder = std::pair<int64_t, int64_t>;

// Somebody's word on a change that was then between these two commits.
struct MarkedChange {
  int64_t mark = 0;
  std::string metric;
  CommitOrder previous;
  CommitOrder first;
  bool rising = false;
};

struct FoundChange {
  // Without its series, commits and state.
  v1::Change change;
  // The keys of its commits. Only a drift has a last one.
  int64_t previous = 0;
  int64_t first = 0;
  std::optional<int64_t> last;
  // The latest mark that was made on it, wherever it was placed then; or 0.
  int64_t mark = 0;
};

// One series' trusted figures.
class Trend {
 public:
  explicit Trend(std::string method) : method_(std::move(method)) {}

  // In any order.
  void Add(CommitOrder commit, int64_t result, const v1::Record& record);

  using ConditionsOfResult = absl::FunctionRef<absl::StatusOr<Conditions>(int64_t result)>;
  absl::StatusOr<std::vector<FoundChange>> FindChanges(const std::vector<MarkedChange>& marked,
                                                       ConditionsOfResult conditions_of) const;

  struct Point {
    CommitOrder commit;
    int64_t result = 0;
    double value = 0;
  };

 private:
  std::string method_;
  std::map<std::string, std::vector<Point>, std::less<>> points_;
  bool states_baseline_ = false;
};

}  // namespace tandem
