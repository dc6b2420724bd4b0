// Cuts JSON into its records, so that each can be parsed alone. They may stand in an array, one
// after another, in arrays one after another, or in tandem's {"results": [...]}.

#pragma once

#include <cstddef>
#include <cstdint>
#include <istream>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/formats/text_source.h"

namespace tandem {

class JsonSplitter {
 public:
  explicit JsonSplitter(std::istream& bytes) : text_(bytes) {}

  // Moves to the next object. False at the end.
  absl::StatusOr<bool> Next();

  // Python's bare NaN and Infinity are quoted in it.
  const std::string& object() const { return object_; }
  // Where the object begins.
  uint64_t line() const { return line_; }

  // The object in three parts, of which the middle one is the value of its "metric" if that is an
  // object, and empty otherwise.
  std::string_view before_metric() const {
    return std::string_view(object_).substr(0, metric_begin_);
  }
  std::string_view metric() const {
    return std::string_view(object_).substr(metric_begin_, metric_end_ - metric_begin_);
  }
  std::string_view after_metric() const { return std::string_view(object_).substr(metric_end_); }

 private:
  // False if it was no record, but the start of a list of them.
  absl::StatusOr<bool> ReadObject();
  // Up to a line end, or to a bracket or a capital outside strings.
  void CopyPlainText();
  void QuoteWord();
  bool FollowsKey(std::string_view quoted_key) const;

  TextSource text_;
  // The brackets that will close what is open around the records.
  std::string closers_;
  std::string object_;
  uint64_t line_ = 0;
  size_t metric_begin_ = 0;
  size_t metric_end_ = 0;
};

}  // namespace tandem
