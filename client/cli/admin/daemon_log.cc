#include "client/cli/admin/daemon_log.h"

#include <csignal>
#include <utility>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/base/no_destructor.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/log_field.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output.h"

namespace tandem {
namespace {

class StandardErrorSink final : public absl::LogSink {
 public:
  explicit StandardErrorSink(bool json) : json_(json) {}

  void Send(const absl::LogEntry& entry) override {
    const std::vector<std::string> parts = absl::StrSplit(entry.text_message(), kFieldMark);
    const std::string time =
        absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", entry.timestamp(), absl::UTCTimeZone());
    const std::string level = absl::AsciiStrToLower(absl::LogSeverityName(entry.log_severity()));
    Write(stderr, json_ ? AsJson(time, level, parts) : AsText(time, level, parts));
  }

 private:
  static std::pair<std::string, std::string> NameAndValue(const std::string& field) {
    return absl::StrSplit(field, absl::MaxSplits('=', 1));
  }

  static std::string OneLine(const Json& value) {
    return value.dump(-1, ' ', false, Json::error_handler_t::replace);
  }

  static std::string AsJson(const std::string& time, const std::string& level,
                            const std::vector<std::string>& parts) {
    Json line = {{"time", time}, {"level", level}, {"message", parts.front()}};
    for (size_t i = 1; i < parts.size(); ++i) {
      const auto [name, value] = NameAndValue(parts[i]);
      line.emplace(name, value);
    }
    return OneLine(line) + "\n";
  }

  static std::string AsText(const std::string& time, const std::string& level,
                            const std::vector<std::string>& parts) {
    std::string line = absl::StrCat(time, " ", level, " ", parts.front());
    for (size_t i = 1; i < parts.size(); ++i) {
      const auto [name, value] = NameAndValue(parts[i]);
      const bool one_word = !value.empty() && value.find_first_of(" \"=") == std::string::npos;
      absl::StrAppend(&line, " ", name, "=", one_word ? value : OneLine(value));
    }
    return Printable(line) + "\n";
  }

  bool json_;
};

}  // namespace

void DaemonLog::AddTo(CLI::App& parser) {
  parser.add_option("--log-format", format, "json writes one object to a line")
      ->check(CLI::IsMember({"text", "json"}))
      ->capture_default_str();
}

void DaemonLog::Start() const {
  static absl::NoDestructor<StandardErrorSink> sink(format == "json");
  absl::AddLogSink(sink.get());
  std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace tandem
