#include "client/cli/admin/daemon_log.h"

#include "base/daemon_log.h"
#include "core/text/text.h"

namespace tandem {

void DaemonLog::AddTo(CLI::App& parser) {
  parser.add_option("--log-format", format, "With json, each line is one JSON object")
      ->check(CLI::IsMember({"text", "json"}))
      ->capture_default_str();
}

void DaemonLog::Start() const { StartDaemonLog(format == "json", Printable); }

}  // namespace tandem
