#include "core/formats/json_splitter.h"

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/formats/text_source.h"

namespace tandem {
namespace {

constexpr size_t kMaxDepth = 64;

constexpr auto kMarks = [] {
  std::array<bool, 256> marks{};
  for (const char c : std::string_view("\"\\{}[]NI\n")) marks[static_cast<unsigned char>(c)] = true;
  return marks;
}();

absl::Status TooDeep(uint64_t line) {
  return ErrorAt(line, absl::StrCat("the JSON is nested more than ", kMaxDepth, " deep"));
}

}  // namespace

absl::StatusOr<bool> JsonSplitter::Next() {
  while (true) {
    const int next = text_.Peek();
    if (next == '{') {
      ABSL_ASSIGN_OR_RETURN(const bool is_record, ReadObject());
      if (is_record) return true;
      continue;
    }
    if (next == TextSource::kEnd) break;
    text_.Take();
    if (next == '[') {
      if (closers_.size() == kMaxDepth) return TooDeep(text_.line());
      closers_ += ']';
    } else if (closers_.ends_with(static_cast<char>(next))) {
      closers_.pop_back();
    } else if (next != ',' && !absl::ascii_isspace(next) &&
               kByteOrderMark.find(static_cast<char>(next)) == std::string_view::npos) {
      return ErrorAt(text_.line(), "this is not JSON: a record, which begins with {, was expected");
    }
  }
  ABSL_RETURN_IF_ERROR(text_.Finish());
  if (!closers_.empty())
    return ErrorAt(text_.line(), "the file ends within a list: it is cut short");
  return false;
}

absl::StatusOr<bool> JsonSplitter::ReadObject() {
  object_.clear();
  line_ = text_.line();
  metric_begin_ = metric_end_ = 0;
  size_t depth = 0;
  while (depth <= kMaxDepth) {
    CopyPlainText();
    if (object_.size() >= kMaxRowBytes) {
      return ErrorAt(line_, "the JSON record that begins here is not closed within 1 MiB");
    }
    const int next = text_.Peek();
    if (next == TextSource::kEnd) {
      return ErrorAt(line_, "the JSON record that begins here is not closed");
    }
    if (next == 'N' || next == 'I') {
      QuoteWord();
      continue;
    }
    if ((next == '[' || next == '{') && depth == 1 && closers_.empty() &&
        FollowsKey("\"results\"") && object_.find(',') == std::string::npos) {
      closers_ = "}";
      return false;
    }
    if (next == '{' && depth == 1 && metric_end_ == 0 && FollowsKey("\"metric\"")) {
      metric_begin_ = object_.size();
    }
    object_ += static_cast<char>(text_.Take());
    if (next == '{' || next == '[') ++depth;
    if (next == '}' || next == ']') {
      --depth;
      if (depth == 1 && metric_end_ < metric_begin_) metric_end_ = object_.size();
      if (depth == 0) return true;
    }
  }
  return TooDeep(line_);
}

void JsonSplitter::CopyPlainText() {
  bool in_string = false;
  bool escaped = false;
  while (object_.size() <= kMaxRowBytes) {
    const std::string_view ahead = text_.Ahead();
    size_t count = 0;
    for (; count < ahead.size(); ++count) {
      const char next = ahead[count];
      if (!kMarks[static_cast<unsigned char>(next)] && !escaped) continue;
      if (next == '\n' || (!in_string && next != '"')) break;
      if (next == '"' && !escaped) in_string = !in_string;
      escaped = next == '\\' && !escaped;
    }
    object_ += ahead.substr(0, count);
    text_.Skip(count);
    if (count < ahead.size() || ahead.empty()) return;
  }
}

void JsonSplitter::QuoteWord() {
  std::string word;
  while (word.size() < 8 && text_.Peek() != TextSource::kEnd && absl::ascii_isalpha(text_.Peek())) {
    word += static_cast<char>(text_.Take());
  }
  if (word != "NaN" && word != "Infinity") {
    object_ += word;
    return;
  }
  if (object_.ends_with('-')) object_.pop_back();
  object_ += word == "NaN" ? "\"nan\"" : "\"inf\"";
}

bool JsonSplitter::FollowsKey(std::string_view quoted_key) const {
  std::string_view text = absl::StripTrailingAsciiWhitespace(object_);
  return absl::ConsumeSuffix(&text, ":") &&
         absl::StripTrailingAsciiWhitespace(text).ends_with(quoted_key);
}

}  // namespace tandem
