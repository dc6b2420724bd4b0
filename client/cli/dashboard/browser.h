#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/files.h"

namespace tandem {

// Opens a page whose URL is a secret. Every user can read a command line, so the browser is given
// a private file that leads there, which lasts as long as this.
class BrowserVisit {
 public:
  // With $BROWSER, or else the desktop's own. Null if there is neither. The URL must need no
  // escaping in HTML but for its "&".
  static absl::StatusOr<std::unique_ptr<BrowserVisit>> Start(const std::string& url);

  // Call it now and then. The browser itself is the user's, and is never ended.
  void ReapLauncher();

 private:
  explicit BrowserVisit(fs::path folder) : folder_(std::move(folder)) {}

  ScopedFolder folder_;
  std::optional<pid_t> launcher_;
};

}  // namespace tandem
