#include "core/expectations/yaml_layout.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tandem::expectations {
namespace {

size_t Begin(const YAML::Node& node) { return std::max(node.Mark().pos, 0); }

bool IsQuote(char letter) { return letter == '"' || letter == '\''; }

}  // namespace

void YamlLayout::ReplaceValue(const YAML::Node& key, const YAML::Node& value,
                              std::string_view replacement) {
  if (value.IsSequence() && !IsFlow(value)) {
    return editor_.Replace(End(key), End(value), absl::StrCat(": ", replacement));
  }
  const size_t quote = IsQuote(editor_.At(Begin(value))) && !replacement.starts_with('[') ? 1 : 0;
  editor_.Replace(Begin(value) + quote, End(value) - quote, replacement);
}

void YamlLayout::EraseValue(const YAML::Node& value) {
  editor_.Erase(SpacesBefore(Begin(value)), End(value));
}

void YamlLayout::EditMapping(const YAML::Node& mapping, const std::vector<bool>& removed,
                             const std::vector<std::string>& added) {
  if (IsFlow(mapping)) return EditFlow(mapping, removed, added);
  const std::vector<Span> items = Items(mapping);
  // The first member shares its line with the list's dash. If it is removed, the next moves up.
  bool after_dash = !BeginsLine(items[0].begin);
  for (size_t i = 0; i < items.size(); ++i) {
    after_dash = after_dash && removed[i] && i + 1 < items.size();
    if (after_dash) {
      editor_.Erase(items[i].begin, SkipSpaces(editor_.LineEnd(items[i].end)));
    } else if (removed[i]) {
      editor_.Erase(editor_.LineStart(items[i].begin), editor_.LineEnd(items[i].end));
    }
  }
  const std::string margin(items[0].begin - editor_.LineStart(items[0].begin), ' ');
  for (const std::string& member : added) {
    editor_.Insert(editor_.LineEnd(items.back().end), absl::StrCat(margin, member, "\n"));
  }
}

void YamlLayout::EditFlow(const YAML::Node& collection, const std::vector<bool>& removed,
                          const std::vector<std::string>& added) {
  const std::vector<Span> items = Items(collection);
  size_t kept = items.size();
  while (kept > 0 && removed[kept - 1]) --kept;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!removed[i]) continue;
    const Span item = {items[i].begin, PastComma(items[i].end)};
    if (BeginsLine(item.begin) && EndsLine(item.end)) {
      editor_.Erase(editor_.LineStart(item.begin), editor_.LineEnd(item.end));
    } else if (i < kept) {
      editor_.Erase(item.begin, SkipSpaces(item.end));
    } else {
      editor_.Erase(SpacesBefore(item.begin), item.end);
    }
  }
  if (kept > 0) {
    return AppendToFlow(items[kept - 1], PastComma(items.back().end) != items.back().end, added);
  }
  if (added.empty()) return;
  const size_t open = Begin(collection);
  const std::string margin(SkipSpaces(editor_.LineStart(open)) - editor_.LineStart(open), ' ');
  const std::string separator = absl::StrCat("\n  ", margin);
  editor_.Insert(open + 1, absl::StrCat(separator, absl::StrJoin(added, "," + separator),
                                        EndsLine(open + 1) ? "" : "\n" + margin));
}

void YamlLayout::AppendToFlow(Span last, bool keep_comma, const std::vector<std::string>& added) {
  const size_t past_comma = PastComma(last.end);
  const bool has_comma = past_comma != last.end;
  const bool own_line = BeginsLine(last.begin);
  const std::string margin(last.begin - editor_.LineStart(last.begin), ' ');
  if (!added.empty() && own_line && EndsLine(past_comma)) {
    if (!has_comma) editor_.Insert(last.end, ",");
    editor_.Insert(
        editor_.LineEnd(past_comma),
        absl::StrCat(margin, absl::StrJoin(added, ",\n" + margin), keep_comma ? ",\n" : "\n"));
    return;
  }
  for (const std::string& item : added) {
    editor_.Insert(last.end, absl::StrCat(own_line ? ",\n" : ", ", own_line ? margin : "", item));
  }
  if (has_comma && !keep_comma) editor_.Erase(past_comma - 1, past_comma);
}

void YamlLayout::RemoveFromBlockList(const YAML::Node& list, const std::vector<bool>& removed) {
  const std::vector<Span> items = Items(list);
  bool all_before_removed = true;
  for (size_t i = 0; i < items.size(); ++i) {
    all_before_removed = all_before_removed && removed[i];
    if (!removed[i]) continue;
    size_t begin = editor_.LineStart(editor_.text().rfind('-', items[i].begin));
    size_t end = editor_.LineEnd(items[i].end);
    // Also remove the blank line that separated the entry from its neighbour.
    if (all_before_removed && i + 1 < items.size() && editor_.At(end) == '\n') {
      ++end;
    } else if (begin >= 2 && editor_.At(begin - 2) == '\n') {
      --begin;
    }
    editor_.Erase(begin, end);
  }
}

size_t YamlLayout::EndOfDocument() const {
  for (size_t end = editor_.text().size(); end > 0; end = editor_.LineStart(end - 1)) {
    const size_t begin = editor_.LineStart(end - 1);
    const std::string_view line = absl::StripTrailingAsciiWhitespace(
        std::string_view(editor_.text()).substr(begin, end - begin));
    if (!line.empty() && line != "...") return end;
  }
  return 0;
}

size_t YamlLayout::End(const YAML::Node& node) const {
  if (!node.IsMap() && !node.IsSequence()) return EndOfScalar(node);
  const std::vector<Span> items = Items(node);
  const size_t inside = items.empty() ? Begin(node) + 1 : items.back().end;
  return IsFlow(node) ? SkipBlanks(PastComma(inside)) + 1 : inside;
}

size_t YamlLayout::EndOfScalar(const YAML::Node& node) const {
  const size_t size = editor_.text().size();
  size_t position = Begin(node);
  const char first = editor_.At(position);
  if (IsQuote(first)) {
    for (++position; position < size; ++position) {
      const char letter = editor_.At(position);
      const bool escapes =
          first == '"' ? letter == '\\' : letter == first && editor_.At(position + 1) == first;
      if (!escapes && letter == first) break;
      if (escapes) ++position;
    }
    return position + 1;
  }
  // An unquoted scalar's text equals its value, except for white space.
  if (first == '|' || first == '>') position = editor_.LineEnd(position) - 1;
  for (const char letter : node.Scalar()) {
    if (absl::ascii_isspace(letter)) continue;
    while (absl::ascii_isspace(editor_.At(position))) ++position;
    ++position;
  }
  return position;
}

std::vector<YamlLayout::Span> YamlLayout::Items(const YAML::Node& collection) const {
  std::vector<Span> items;
  for (const auto& item : collection) {
    items.push_back(collection.IsMap() ? Span{Begin(item.first), End(item.second)}
                                       : Span{Begin(item), End(item)});
  }
  return items;
}

size_t YamlLayout::SkipBlanks(size_t position) const {
  while (absl::ascii_isspace(editor_.At(position)) || editor_.At(position) == '#') {
    position = editor_.At(position) == '#' ? editor_.LineEnd(position) : position + 1;
  }
  return position;
}

size_t YamlLayout::SkipSpaces(size_t position) const {
  while (absl::ascii_isblank(editor_.At(position))) ++position;
  return position;
}

size_t YamlLayout::SpacesBefore(size_t position) const {
  while (position > 0 && absl::ascii_isblank(editor_.At(position - 1))) --position;
  return position;
}

bool YamlLayout::BeginsLine(size_t position) const {
  return SpacesBefore(position) == editor_.LineStart(position);
}

bool YamlLayout::EndsLine(size_t position) const {
  const char next = editor_.At(SkipSpaces(position));
  return next == '\n' || next == '#';
}

size_t YamlLayout::PastComma(size_t end) const {
  const size_t next = SkipBlanks(end);
  return editor_.At(next) == ',' ? next + 1 : end;
}

}  // namespace tandem::expectations
