#include "base/daemon_log.h"

#include <csignal>
#include <cstdio>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/log_sink.h"
#include "absl/log/log_sink_registry.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/log_field.h"
#include "nlohmann/json.hpp"

namespace tandem {
namespace {

class StandardErrorSink final : public absl::LogSink {
 public:
  StandardErrorSink(bool json, EscapeFunction escape) : json_(json), escape_(escape) {}

  void Send(const absl::LogEntry& entry) override {
    const std::vector<std::string> parts = absl::StrSplit(entry.text_message(), kFieldMark);
    const std::string time =
        absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", entry.timestamp(), absl::UTCTimeZone());
    const std::string level = absl::AsciiStrToLower(absl::LogSeverityName(entry.log_severity()));
    const std::string line =
        (json_ ? AsJson(time, level, parts) : escape_(AsText(time, level, parts))) + "\n";
    std::fwrite(line.data(), 1, line.size(), stderr);
    std::fflush(stderr);
  }

 private:
  using Json = nlohmann::ordered_json;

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
    return OneLine(line);
  }

  static std::string AsText(const std::string& time, const std::string& level,
                            const std::vector<std::string>& parts) {
    std::string line = absl::StrCat(time, " ", level, " ", parts.front());
    for (size_t i = 1; i < parts.size(); ++i) {
      const auto [name, value] = NameAndValue(parts[i]);
      const bool one_word = !value.empty() && value.find_first_of(" \"=") == std::string::npos;
      absl::StrAppend(&line, " ", name, "=", one_word ? value : OneLine(value));
    }
    return line;
  }

  bool json_;
  EscapeFunction escape_;
};

}  // namespace

void StartDaemonLog(bool json, EscapeFunction escape) {
  static absl::NoDestructor<StandardErrorSink> sink(json, escape);
  absl::AddLogSink(sink.get());
  std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace tandem
