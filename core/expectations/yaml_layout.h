// Edits the nodes of a YAML document in the document's own text.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/expectations/text_editor.h"
#include "yaml-cpp/yaml.h"

namespace tandem::expectations {

// Returns whether the node is written in brackets or braces, rather than by indentation.
inline bool IsFlow(const YAML::Node& node) { return node.Style() == YAML::EmitterStyle::Flow; }

// Finds where each node ends, and edits the text there. yaml-cpp tells only where a node begins,
// and its emitter would lose comments and layout.
class YamlLayout {
 public:
  explicit YamlLayout(TextEditor& editor) : editor_(editor) {}

  void ReplaceValue(const YAML::Node& key, const YAML::Node& value, std::string_view replacement);
  void EraseValue(const YAML::Node& value);

  // In these three, `removed` has a flag for each existing item, and `added` items go last.
  void EditMapping(const YAML::Node& mapping, const std::vector<bool>& removed,
                   const std::vector<std::string>& added);
  void EditFlow(const YAML::Node& collection, const std::vector<bool>& removed,
                const std::vector<std::string>& added);
  void RemoveFromBlockList(const YAML::Node& list, const std::vector<bool>& removed);

  // Returns the position after the last line that is neither blank nor the closing "...".
  size_t EndOfDocument() const;

 private:
  struct Span {
    size_t begin;
    size_t end;
  };

  size_t End(const YAML::Node& node) const;
  size_t EndOfScalar(const YAML::Node& node) const;
  // Returns the entries of a list, or the members of a mapping including their keys.
  std::vector<Span> Items(const YAML::Node& collection) const;
  // Skips white space and comments.
  size_t SkipBlanks(size_t position) const;
  size_t SkipSpaces(size_t position) const;
  size_t SpacesBefore(size_t position) const;
  bool BeginsLine(size_t position) const;
  bool EndsLine(size_t position) const;
  // Returns the position after the comma that follows an item, or `end` if no comma follows.
  size_t PastComma(size_t end) const;
  void AppendToFlow(Span last, bool keep_comma, const std::vector<std::string>& added);

  TextEditor& editor_;
};

}  // namespace tandem::expectations
