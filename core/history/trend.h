// Finds the changes in a series' metrics, each with its likely cause.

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

// A commit's sort time and its key, which together give its place in the project's order.
using CommitOrder = std::pair<int64_t, int64_t>;

// A user's mark on a change, with the two commits that the change lay between when it was marked.
struct MarkedChange {
  int64_t mark = 0;
  std::string metric;
  CommitOrder previous;
  CommitOrder first;
  bool rising = false;
};

struct FoundChange {
  // The change's series, commits and state are not set.
  v1::Change change;
  // The keys of the change's commits. Only a drift has a last commit.
  int64_t previous = 0;
  int64_t first = 0;
  std::optional<int64_t> last;
  // The latest mark on this change, even if the change has moved since. 0 if there is none.
  int64_t mark = 0;
};

// Collects one series' trusted metrics.
class Trend {
 public:
  explicit Trend(std::string method) : method_(std::move(method)) {}

  // Adds a result. Results may be added in any order.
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
  bool has_explicit_baseline_ = false;
};

}  // namespace tandem
