// Reads a YAML tree into a Protobuf message, by reflection. Each error starts with "FILE:LINE: ".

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

// This key names a JSON Schema for editors. It may stand at the top of any file, and is ignored.
inline constexpr std::string_view kSchemaKey = "$schema";

// Returns the field that a key names, or null. A key may have any case and hyphens for underscores,
// and a list's key may be singular or plural.
const google::protobuf::FieldDescriptor* FieldOfKey(const google::protobuf::Descriptor& type,
                                                    const YAML::Node& key);

class YamlReader {
 public:
  using Field = google::protobuf::FieldDescriptor;
  using Message = google::protobuf::Message;

  // The reader fills `lines` with each field's line, by a path such as "overrides[0].match.model".
  YamlReader(std::string_view file_name, std::map<std::string, int>& lines)
      : file_name_(file_name), lines_(lines) {}
  virtual ~YamlReader() = default;

  absl::Status ReadMessage(const YAML::Node& node, const std::string& path, Message& message);

 protected:
  // Says whether a file may set the field.
  virtual bool IsKey(const Field& /*field*/) const { return true; }
  // Says whether the list may be written as one string, with commas.
  virtual bool HoldsNames(const Field& /*field*/) const { return false; }
  // Reads one item of a list.
  virtual absl::Status ReadItem(const YAML::Node& node, const std::string& path, const Field& field,
                                Message& message);
  absl::Status ReadValue(const YAML::Node& node, const std::string& path, const Field& field,
                         Message& message);
  // Counts the node against the size limits, and checks that its text is UTF-8.
  absl::Status CountNode(const YAML::Node& node, const std::string& path);
  void RecordLine(const YAML::Node& node, const std::string& path) {
    lines_[path] = LineOf(node.Mark());
  }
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
  // Returns a mapping's own entries, and then those that it merges with "<<" and does not replace.
  absl::StatusOr<Entries> EntriesOf(const YAML::Node& mapping, const std::string& path,
                                    int depth = 0);

  std::string file_name_;
  std::map<std::string, int>& lines_;
  int nodes_ = 0;
  size_t bytes_ = 0;
};

}  // namespace tandem
