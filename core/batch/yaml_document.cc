#include "core/batch/yaml_document.h"

#include <algorithm>
#include <sstream>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/text/text.h"
#include "nlohmann/json.hpp"
#include "re2/re2.h"
#include "yaml-cpp/depthguard.h"
#include "yaml-cpp/eventhandler.h"

namespace tandem {
namespace {

// Empty documents may surround the real one, but each takes memory.
constexpr int kMaxDocuments = 100;

// yaml-cpp takes a kilobyte for each node and has no limit of its own, so count the punctuation
// first. Every node but a key or a list's first item follows one of these characters.
absl::Status CheckNodeCount(std::string_view file_name, std::string_view text) {
  int marks = 0;
  int line = 1;
  for (size_t i = 0; i < text.size(); ++i) {
    const char next = i + 1 < text.size() ? text[i + 1] : ' ';
    const bool stands_alone = static_cast<unsigned char>(next) <= ' ';
    if (absl::StrContains(",[{:", text[i]) || (stands_alone && absl::StrContains("-?", text[i]))) {
      ++marks;
    }
    if (marks > kMaxYamlNodes / 2) {
      return ErrorAt(file_name, line,
                     absl::StrCat("a file may hold at most ", kMaxYamlNodes / 2, " values"));
    }
    if (text[i] == '\n') ++line;
  }
  return absl::OkStatus();
}

// Says whether the text is UTF-16 or UTF-32, which yaml-cpp decodes itself.
bool IsWide(std::string_view text) { return absl::StrContains(text.substr(0, 4), '\0'); }

// yaml-cpp 0.8.0 accepts a quote that is never closed if the text ends with a line break. A final
// comment, in the text's own encoding, makes it report the quote.
std::string WithFinalComment(std::string_view text) {
  const size_t last = text.find_last_not_of('\0');
  if (last == std::string_view::npos || !absl::ascii_isspace(text[last])) return std::string(text);
  if (!IsWide(text)) return absl::StrCat(text, "\n#");
  const bool utf32 = absl::StrContains(text.substr(0, 4), std::string_view("\0\0", 2));
  const std::string zeros(utf32 ? 3 : 1, '\0');
  const bool big_endian = text[0] == '\0' || text[0] == '\xfe';
  return big_endian ? absl::StrCat(text, zeros, "\n", zeros, "#")
                    : absl::StrCat(text, "\n", zeros, "#", zeros);
}

// Parses text without building a tree, and throws at a syntax error. This pass must come before
// YAML::LoadAll, which at a stray comma makes empty documents until the memory runs out.
class SyntaxChecker : public YAML::EventHandler {
 public:
  void Check(const std::string& text) {
    std::istringstream stream(text);
    try {
      YAML::Parser parser(stream);
      while (parser.HandleNextDocument(*this)) {
      }
    } catch (const YAML::ParserException& error) {
      if (error.msg != YAML::ErrorMsg::EOF_IN_SCALAR) throw;
      throw YAML::ParserException(last_scalar_, "a quote on or after this line is never closed");
    }
  }

 private:
  void OnDocumentStart(const YAML::Mark& mark) override {
    if (mark.pos == last_start_) throw YAML::ParserException(mark, "a stray comma or other mark");
    if (++documents_ > kMaxDocuments) throw YAML::ParserException(mark, "too many documents");
    last_start_ = mark.pos;
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                const std::string&) override {
    last_scalar_ = mark;
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnSequenceStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark&, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

  int documents_ = 0;
  int last_start_ = -1;
  YAML::Mark last_scalar_;
};

// Quotes the line and names the likely cause, since yaml-cpp's own messages, such as "unknown
// token", say little.
absl::Status SyntaxError(std::string_view file_name, std::string_view text,
                         const YAML::Exception& error) {
  static const LazyRE2 kTabInIndentation = {R"(^[ -]*\t\s*[^\s#])"};
  const std::vector<std::string_view> lines = absl::StrSplit(text, '\n');
  const int number = std::min(LineOf(error.mark), static_cast<int>(lines.size()));
  std::string message = "syntax error: " + Printable(error.msg);
  if (IsWide(text)) return ErrorAt(file_name, number, message);
  const std::string_view quote = absl::StripAsciiWhitespace(lines[number - 1]).substr(0, 80);
  if (!quote.empty()) absl::StrAppend(&message, ", in '", Printable(quote), "'");
  if (error.msg.starts_with(YAML::ErrorMsg::INVALID_UNICODE)) {
    message += "; write the character itself in place of two \\u escapes";
  }
  // JSON may be indented with tabs.
  const bool json = text.find_first_not_of(" \t\n") == text.find_first_of("{[");
  for (int i = 0; i < number && !json; ++i) {
    if (!RE2::PartialMatch(lines[i], *kTabInIndentation)) continue;
    absl::StrAppend(&message, "; line ", i + 1, " is indented with a tab, and YAML needs spaces");
    return ErrorAt(file_name, number, message);
  }
  if (quote.find_first_of("*?") != std::string_view::npos) message += "; a glob may need quotes";
  return ErrorAt(file_name, number, message);
}

// Text that is copied from a web page has no-break spaces, which YAML would take as part of a word.
// They are refused in the indentation, and after a colon or comma outside quotes and comments.
absl::Status CheckNoBreakSpaces(std::string_view file_name, std::string_view text) {
  static const LazyRE2 kMisplaced = {R"(^([ \t-]*|([^#"']|"([^"\\]|\\.)*"|'[^']*')*[:,] *)\x{a0})"};
  int number = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (!RE2::PartialMatch(line, *kMisplaced)) continue;
    return ErrorAt(file_name, number,
                   "this line has a no-break space (U+00A0); replace it with a plain space");
  }
  return absl::OkStatus();
}

// JSON writes a character beyond U+FFFF as two escapes, which yaml-cpp refuses. This rewrites each
// string of a valid JSON text without them, and keeps the lines.
std::string WithoutSurrogatePairs(std::string_view json) {
  static const LazyRE2 kNextString = {R"(([^"]*)("(?:[^"\\]|\\.)*"))"};
  std::string text;
  for (std::string_view before, string; RE2::Consume(&json, *kNextString, &before, &string);) {
    absl::StrAppend(&text, before, nlohmann::json::parse(string).dump());
  }
  return absl::StrCat(text, json);
}

}  // namespace

absl::Status ErrorAt(std::string_view file_name, int line, std::string_view message) {
  if (file_name.empty()) return absl::InvalidArgumentError(message);
  return absl::InvalidArgumentError(absl::StrCat(file_name, ":", line, ": ", message));
}

int LineOf(const YAML::Mark& mark) { return std::max(mark.line, 0) + 1; }

std::string DescribeNode(const YAML::Node& node) {
  if (node.IsMap()) return "a mapping";
  if (node.IsSequence()) return "a list";
  if (node.IsNull()) return "nothing";
  return absl::StrCat("'", Printable(node.Scalar().substr(0, 80)), "'");
}

absl::StatusOr<YAML::Node> LoadYamlAsWritten(std::string_view file_name, std::string_view text) {
  ABSL_RETURN_IF_ERROR(CheckNodeCount(file_name, text));
  std::vector<YAML::Node> documents;
  try {
    const std::string original(text);
    const std::string terminated = WithFinalComment(text);
    SyntaxChecker().Check(terminated);
    // Load the original, since the comment's line break would lengthen a final `|+` scalar.
    if (original != terminated) SyntaxChecker().Check(original);
    documents = YAML::LoadAll(original);
  } catch (const YAML::DeepRecursion& error) {
    return ErrorAt(file_name, LineOf(error.mark), "the file is nested too deeply");
  } catch (const YAML::Exception& error) {
    return SyntaxError(file_name, text, error);
  }
  const auto has_content = [](const YAML::Node& document) { return !document.IsNull(); };
  const auto first = std::ranges::find_if(documents, has_content);
  if (first == documents.end()) return YAML::Node();
  const auto second = std::find_if(first + 1, documents.end(), has_content);
  if (second == documents.end()) return *first;
  return ErrorAt(file_name, LineOf(second->Mark()),
                 "a second document starts here, but a file may hold only one");
}

absl::StatusOr<YAML::Node> LoadYaml(std::string_view file_name, std::string_view text) {
  if (IsWide(text)) return LoadYamlAsWritten(file_name, text);
  std::string plain =
      absl::StrReplaceAll(absl::StripPrefix(text, "\ufeff"), {{"\r\n", "\n"}, {"\r", "\n"}});
  ABSL_RETURN_IF_ERROR(CheckNoBreakSpaces(file_name, plain));
  // nlohmann::json takes a null byte for the end of the text.
  if (absl::StrContains(plain, "\\u") && !absl::StrContains(plain, '\0') &&
      nlohmann::json::accept(plain)) {
    plain = WithoutSurrogatePairs(plain);
  }
  return LoadYamlAsWritten(file_name, plain);
}

}  // namespace tandem
