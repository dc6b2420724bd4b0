// Tracks how much of each kind of device each submitter is using, and has used recently.

#pragma once

#include <compare>
#include <map>
#include <string>
#include <utility>

#include "absl/time/time.h"

namespace tandem {

class FairShare {
 public:
  // The submitter with the smaller share goes first.
  struct Share {
    int running = 0;
    // Breaks ties. With a single device, for example, `running` is 0 for everybody when it is free.
    double recent_seconds = 0;

    auto operator<=>(const Share&) const = default;
  };

  Share Of(const std::string& submitter, const std::string& kind, absl::Duration now) const;

  void Start(const std::string& submitter, const std::string& kind);
  void End(const std::string& submitter, const std::string& kind, absl::Duration length,
           absl::Duration now);

 private:
  struct Account {
    Share share;
    absl::Duration as_of;
  };

  std::map<std::pair<std::string, std::string>, Account> accounts_;
};

}  // namespace tandem
