#include "client/cli/dashboard/browser.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdlib>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/process.h"

namespace tandem {
namespace {

// Returns the program that opens a page, or "" if there is none.
std::string FindLauncher() {
  if (std::string browser = GetEnv("BROWSER"); !browser.empty()) return browser;
  const bool has_desktop = !GetEnv("DISPLAY").empty() || !GetEnv("WAYLAND_DISPLAY").empty();
  return has_desktop && FindProgram("xdg-open").ok() ? "xdg-open" : "";
}

}  // namespace

absl::StatusOr<std::unique_ptr<BrowserLaunch>> BrowserLaunch::Start(const std::string& url) {
  const std::string launcher = FindLauncher();
  if (launcher.empty()) return nullptr;
  std::error_code ignored;
  std::string folder = fs::temp_directory_path(ignored) / "tandem-ui-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot create ", folder));
  }
  std::unique_ptr<BrowserLaunch> launch(new BrowserLaunch(folder));
  const fs::path page = fs::absolute(folder, ignored) / "open.html";
  ABSL_RETURN_IF_ERROR(
      WriteFile(page, absl::StrCat(R"(<!doctype html><meta http-equiv="refresh" content="0;url=)",
                                   absl::StrReplaceAll(url, {{"&", "&amp;"}}), "\">\n")));
  const Fd dev_null(open("/dev/null", O_WRONLY | O_CLOEXEC));
  ABSL_ASSIGN_OR_RETURN(launch->launcher_, Spawn({.argv = {launcher, page.string()},
                                                  .fds = {dev_null.get(), dev_null.get()}}));
  return launch;
}

void BrowserLaunch::ReapLauncher() {
  if (launcher_ && WaitForExit(*launcher_, absl::ZeroDuration())) launcher_.reset();
}

}  // namespace tandem
