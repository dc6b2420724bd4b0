#include "core/batch/yaml_document.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/batch/yaml_progress.h"
#include "core/text/text.h"
#include "re2/re2.h"
#include "yaml-cpp/depthguard.h"

namespace tandem {
namespace {

// Mending parses a file several times more, and a refusal must stay quick.
constexpr size_t kMaxMendedBytes = size_t{128} << 10;
constexpr std::string_view kNoBreakSpace = "\u00a0";

// yaml-cpp takes a kilobyte for each node, and has no limit of its own. Every node but a key or
// the first of a list follows one of these marks.
absl::Status CheckSize(std::string_view file_name, std::string_view text) {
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

bool IsUtf16(std::string_view text) { return absl::StrContains(text.substr(0, 4), '\0'); }

// yaml-cpp's own words, such as "unknown token", say little without it.
std::string QuoteOfLine(std::string_view text, int number) {
  if (IsUtf16(text)) return "";
  for (std::string_view line : absl::StrSplit(text, '\n')) {
    if (--number > 0) continue;
    line = absl::StripAsciiWhitespace(line).substr(0, 80);
    return line.empty() ? "" : absl::StrCat(", in '", Printable(line), "'");
  }
  return "";
}

// yaml-cpp reads a lone CR as part of a word, and so too the no-break spaces that indent text from
// a web page.
std::string WithPlainBlanks(std::string_view text) {
  std::string plain;
  bool in_margin = true;
  while (!text.empty()) {
    const bool after_mark = plain.ends_with(':') || plain.ends_with(',');
    if (absl::ConsumePrefix(&text, "\r\n") || absl::ConsumePrefix(&text, "\r")) {
      plain += '\n';
    } else if ((in_margin || after_mark) && absl::ConsumePrefix(&text, kNoBreakSpace)) {
      plain += ' ';
    } else {
      plain += text.front();
      text.remove_prefix(1);
    }
    in_margin = plain.back() == '\n' || (in_margin && absl::StrContains(" \t-", plain.back()));
  }
  return plain;
}

// Up to a line's first word: the dashes of lists count as indentation.
std::string_view MarginOf(std::string_view line) {
  return line.substr(0, line.find_first_not_of(" \t-"));
}

std::optional<int> FirstLineWithTabs(std::string_view text) {
  int number = 0;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (absl::StrContains(MarginOf(line), '\t')) return number;
  }
  return std::nullopt;
}

std::string WithTabStops(std::string_view text, size_t width) {
  std::string spaced;
  for (const std::string_view line : absl::StrSplit(text, '\n')) {
    std::string margin;
    for (const char letter : MarginOf(line)) {
      const bool tab = letter == '\t';
      margin.append(tab ? width - (margin.size() % width) : 1, tab ? ' ' : letter);
    }
    absl::StrAppend(&spaced, margin, line.substr(MarginOf(line).size()), "\n");
  }
  return spaced;
}

// JSON writes a character beyond U+FFFF as two escapes, and YAML as one.
std::string WithWholeEscapes(std::string_view text) {
  static const LazyRE2 kUpToPair = {
      R"((?is)((?:[^\\]|\\.)*?)\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2}))"};
  std::string joined;
  std::string_view before;
  uint32_t high = 0;
  uint32_t low = 0;
  while (RE2::Consume(&text, *kUpToPair, &before, RE2::Hex(&high), RE2::Hex(&low))) {
    absl::StrAppendFormat(&joined, "%s\\U%08x", before,
                          0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00));
  }
  return absl::StrCat(joined, text);
}

absl::StatusOr<YAML::Node> LoadWithTabs(std::string_view file_name, std::string_view text,
                                        int first_line) {
  absl::StatusOr<YAML::Node> document = LoadYamlAsWritten(file_name, WithTabStops(text, 2));
  for (const size_t width : {4, 8}) {
    const absl::StatusOr<YAML::Node> other =
        LoadYamlAsWritten(file_name, WithTabStops(text, width));
    if (!other.ok()) continue;
    if (document.ok() && YAML::Dump(*document) != YAML::Dump(*other)) {
      return ErrorAt(file_name, first_line,
                     "what this file means depends on the width of a tab; indent it with spaces");
    }
    // Assigning a node would change the tree that it belongs to.
    document.emplace(*other);
  }
  return document;
}

}  // namespace

absl::Status ErrorAt(std::string_view file_name, int line, std::string_view message) {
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
  ABSL_RETURN_IF_ERROR(CheckSize(file_name, text));
  std::vector<YAML::Node> documents;
  try {
    const std::string whole(text);
    ThrowUnlessYamlEnds(whole);
    documents = YAML::LoadAll(whole);
  } catch (const YAML::DeepRecursion& error) {
    return ErrorAt(file_name, LineOf(error.mark), "the file is nested too deeply");
  } catch (const YAML::Exception& error) {
    const std::string quote = QuoteOfLine(text, LineOf(error.mark));
    return ErrorAt(
        file_name, LineOf(error.mark),
        absl::StrCat(
            "syntax error: ", Printable(error.msg), quote,
            quote.find_first_of("*?") == std::string::npos ? "" : "; a glob may need quotes"));
  }
  const auto is_something = [](const YAML::Node& document) { return !document.IsNull(); };
  const auto first = std::ranges::find_if(documents, is_something);
  if (first == documents.end()) return YAML::Node();
  if (const auto second = std::find_if(first + 1, documents.end(), is_something);
      second != documents.end()) {
    return ErrorAt(file_name, LineOf(second->Mark()),
                   "a second document starts here, but a file holds one");
  }
  return *first;
}

absl::StatusOr<YAML::Node> LoadYaml(std::string_view file_name, std::string_view text) {
  if (IsUtf16(text)) return LoadYamlAsWritten(file_name, text);
  const std::string plain = WithPlainBlanks(absl::StripPrefix(text, "\ufeff"));
  absl::StatusOr<YAML::Node> document = LoadYamlAsWritten(file_name, plain);
  if (document.ok()) return document;
  const std::optional<int> tabs = FirstLineWithTabs(plain);
  if (plain.size() > kMaxMendedBytes) {
    if (!tabs) return document;
    return absl::InvalidArgumentError(absl::StrCat(document.status().message(), " (line ", *tabs,
                                                   " is indented with a tab; YAML needs spaces)"));
  }
  const std::string escaped = WithWholeEscapes(plain);
  return tabs ? LoadWithTabs(file_name, escaped, *tabs) : LoadYamlAsWritten(file_name, escaped);
}

}  // namespace tandem
