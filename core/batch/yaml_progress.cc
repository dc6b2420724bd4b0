#include "core/batch/yaml_progress.h"

#include <algorithm>
#include <sstream>

#include "absl/strings/match.h"
#include "yaml-cpp/eventhandler.h"
#include "yaml-cpp/exceptions.h"
#include "yaml-cpp/parser.h"

namespace tandem {
namespace {

// Empty ones may stand around the one that counts, but each takes memory.
constexpr int kMaxDocuments = 100;

class ProgressWatcher : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (mark.pos == last_start_) throw YAML::ParserException(mark, "a stray comma or other mark");
    if (++count_ > kMaxDocuments) throw YAML::ParserException(mark, "too many documents");
    last_start_ = mark.pos;
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                const std::string&) override {
    last_scalar_ = mark;
  }
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

  const YAML::Mark& last_scalar() const { return last_scalar_; }

 private:
  int count_ = 0;
  int last_start_ = -1;
  YAML::Mark last_scalar_;
};

// A line with an empty comment, in the encoding of `text`.
std::string CommentLine(std::string_view text) {
  const std::string_view start = text.substr(0, 4);
  if (!absl::StrContains(start, '\0')) return "\n#";
  const bool utf32 = absl::StrContains(start, std::string_view("\0\0", 2));
  const std::string zeros(utf32 ? 3 : 1, '\0');
  const bool big_endian = start[0] == '\0' || start[0] == '\xfe';
  return big_endian ? zeros + '\n' + zeros + '#' : '\n' + zeros + '#' + zeros;
}

void Watch(const std::string& text) {
  std::istringstream stream(text);
  ProgressWatcher watcher;
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(watcher)) {
    }
  } catch (const YAML::ParserException& error) {
    if (error.msg != YAML::ErrorMsg::EOF_IN_SCALAR) throw;
    throw YAML::ParserException(watcher.last_scalar(),
                                "a quote on or after this line is never closed");
  }
}

}  // namespace

void ThrowUnlessYamlEnds(const std::string& text) {
  try {
    Watch(text + CommentLine(text));
    if (!absl::StrContains(text, '\0')) return;
  } catch (const YAML::ParserException& error) {
    if (error.mark.line <= std::ranges::count(text, '\n')) throw;
  }
  // The added line may have hidden a fault: by an error of its own, or in the wrong encoding.
  Watch(text);
}

}  // namespace tandem
