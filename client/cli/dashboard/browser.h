#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "base/files.h"

namespace tandem {

// Opens a secret URL in a browser. Any user can read a command line, so the browser is given a
// private file that redirects to the URL. The file lasts as long as this object.
class BrowserLaunch {
 public:
  // Starts $BROWSER, or else the desktop's browser. Returns null if there is neither. "&" must be
  // the only character of the URL that HTML needs escaped.
  static absl::StatusOr<std::unique_ptr<BrowserLaunch>> Start(const std::string& url);

  // Reaps the launcher process if it has exited. Call this periodically. The browser is never
  // killed.
  void ReapLauncher();

 private:
  explicit BrowserLaunch(fs::path folder) : folder_(std::move(folder)) {}

  ScopedFolder folder_;
  std::optional<pid_t> launcher_;
};

}  // namespace tandem
