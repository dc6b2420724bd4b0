// Reads YAML or JSON into a message, by reflection. An error starts with "FILE:LINE: ".

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "google/protobuf/struct.pb.h"
#include "yaml-cpp/yaml.h"

namespace tandem {

absl::Status ErrorAt(std::string_view file_name, int line, std::string_view message);
int LineOf(const YAML::Mark& mark);
// Such as "a list" or "'abc'".
std::string DescribeNode(const YAML::Node& node);

// Null for a file with nothing in it.
absl::StatusOr<YAML::Node> LoadYaml(std::string_view file_name, std::string_view text);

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
  std::vector<std::string> KeysOf(const google::protobuf::Descriptor& type) const;
  absl::Status ReadField(const YAML::Node& node, const std::string& path, const Field& field,
                         Message& message);
  absl::Status ReadTextMap(const YAML::Node& node, const std::string& path, const Field& field,
                           Message& message);
  absl::Status ReadOptions(const YAML::Node& node, const std::string& path, int depth,
                           google::protobuf::Struct& options);
  absl::Status ReadOption(const YAML::Node& node, const std::string& path, int depth,
                          google::protobuf::Value& value);
  absl::Status CheckKeys(const YAML::Node& mapping, const std::string& path);

  std::string file_name_;
  std::map<std::string, int>& lines_;
  int nodes_ = 0;
  size_t bytes_ = 0;
};

}  // namespace tandem
