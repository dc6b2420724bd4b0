#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/expectations/draft.h"
#include "yaml-cpp/yaml.h"

namespace tandem::expectations {

// In brackets or braces, rather than laid out by indentation.
inline bool IsFlow(const YAML::Node& node) { return node.Style() == YAML::EmitterStyle::Flow; }

// Finds the nodes of a document in its text, and edits them there. The parser tells only where a
// node begins, and its emitter would lose comments and layout.
class YamlLayout {
 public:
  explicit YamlLayout(Draft& draft) : draft_(draft) {}

  void ReplaceValue(const YAML::Node& key, const YAML::Node& value, std::string_view replacement);
  void EraseValue(const YAML::Node& value);

  // `removed` has a flag for each item, and `added` go last.
  void EditMapping(const YAML::Node& mapping, const std::vector<bool>& removed,
                   const std::vector<std::string>& added);
  void EditFlow(const YAML::Node& collection, const std::vector<bool>& removed,
                const std::vector<std::string>& added);
  void RemoveFromBlockList(const YAML::Node& list, const std::vector<bool>& removed);

  // After the last line that is neither blank nor the "..." that ends a document.
  size_t EndOfDocument() const;

 private:
  struct Span {
    size_t begin;
    size_t end;
  };

  size_t End(const YAML::Node& node) const;
  size_t EndOfScalar(const YAML::Node& node) const;
  // The entries of a list, or the members of a mapping with their keys.
  std::vector<Span> Items(const YAML::Node& collection) const;
  // Past white space and comments.
  size_t SkipBlanks(size_t position) const;
  size_t SkipSpaces(size_t position) const;
  size_t SpacesBefore(size_t position) const;
  bool BeginsLine(size_t position) const;
  bool EndsLine(size_t position) const;
  // Past the comma that follows an item, or `end` if none does.
  size_t PastComma(size_t end) const;
  void AppendToFlow(Span last, bool keep_comma, const std::vector<std::string>& added);

  Draft& draft_;
};

}  // namespace tandem::expectations
