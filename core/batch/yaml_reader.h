// Reads YAML or JSON into a message, by reflection. An error starts with "FILE:LINE: ".

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/batch/yaml_document.h"
#include "google/protobuf/message.h"
#include "google/protobuf/struct.pb.h"

namespace tandem {

// Names a JSON Schema for editors, at the top of any file.
inline constexpr std::string_view kSchemaKey = "$schema";

// A key may be in any case, with hyphens, and for a list in either number. Null if it names none.
const google::protobuf::FieldDescriptor* FieldOfKey(const google::protobuf::Descriptor& type,
                                                    const YAML::Node& key);

class YamlReader {
 public:
  using Field = google::protobuf::FieldDescriptor;
  using Message = google::protobuf::Message;

  // `lines` gets the line of each field, by a path such as "overrides[0].match.model".
  YamlReader(std::string_view file_name, std::map<std::string, int>& lines)
      : file_name_(file_name), lines_(lines) {}
  virtual ~YamlReader() = default;

  absl::Status ReadMessage(const YAML::Node& node, const std::string& path, Message& message);

 protected:
  // Whether a file may set it.
  virtual bool IsKey(const Field& /*field*/) const { return true; }
  // Whether this list may be written as one text, with commas.
  virtual bool HoldsNames(const Field& /*field*/) const { return false; }
  // One item of a list.
  virtual absl::Status ReadItem(const YAML::Node& node, const std::string& path, const Field& field,
                                Message& message);
  absl::Status ReadValue(const YAML::Node& node, const std::string& path, const Field& field,
                         Message& message);
  // Counts the node against the limits.
  absl::Status Visit(const YAML::Node& node, const std::string& path);
  void Note(const YAML::Node& node, const std::string& path) { lines_[path] = LineOf(node.Mark()); }
  absl::Status Expected(std::string_view wanted, const YAML::Node& node,
                        const std::string& path) const;
  absl::Status Error(const YAML::Node& node, const std::string& path,
                     std::string_view message) const;

 private:
  using Entries = std::vector<std::pair<YAML::Node, YAML::Node>>;

  std::vector<std::string> KeysOf(const google::protobuf::Descriptor& type) const;
  absl::Status ReadField(const YAML::Node& node, const std::string& path, const Field& field,
                         Message& message);
  absl::Status ReadTextMap(const YAML::Node& node, const std::string& path, const Field& field,
                           Message& message);
  absl::Status ReadOptions(const YAML::Node& node, const std::string& path, int depth,
                           google::protobuf::Struct& options);
  absl::Status ReadOption(const YAML::Node& node, const std::string& path, int depth,
                          google::protobuf::Value& value);
  // Its own keys and values, and then those that it merges with "<<" and does not replace.
  absl::StatusOr<Entries> EntriesOf(const YAML::Node& mapping, const std::string& path,
                                    int depth = 0);

  std::string file_name_;
  std::map<std::string, int>& lines_;
  int nodes_ = 0;
  size_t bytes_ = 0;
};

}  // namespace tandem
