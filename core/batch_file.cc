#include "core/batch_file.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/text.h"
#include "google/protobuf/struct.pb.h"
#include "yaml-cpp/yaml.h"

namespace tandem {
namespace {

namespace pb = google::protobuf;

// Aliases let a small file stand for a huge or endless tree.
constexpr int kMaxNodes = 200'000;
constexpr size_t kMaxExpandedBytes = size_t{4} << 20;
constexpr int kMaxOptionDepth = 16;

absl::Status ErrorAt(std::string_view file_name, int line, std::string_view message) {
  return absl::InvalidArgumentError(absl::StrCat(file_name, ":", line, ": ", message));
}

int LineOf(const YAML::Mark& mark) { return std::max(mark.line, 0) + 1; }

std::string Describe(const YAML::Node& node) {
  if (node.IsMap()) return "a mapping";
  if (node.IsSequence()) return "a list";
  if (node.IsNull()) return "nothing";
  return absl::StrCat("'", Printable(node.Scalar().substr(0, 80)), "'");
}

std::vector<std::string> KeysOf(const pb::Descriptor& type) {
  std::vector<std::string> keys;
  keys.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) keys.emplace_back(type.field(i)->name());
  return keys;
}

// An unquoted scalar is a number or a truth value if it reads as one.
void ReadUntypedScalar(const YAML::Node& node, pb::Value& value) {
  const std::string& text = node.Scalar();
  const bool quoted = node.Tag() == "!";
  double number = 0;
  if (!quoted && absl::SimpleAtod(text, &number) && std::isfinite(number)) {
    value.set_number_value(number);
  } else if (!quoted && (text == "true" || text == "True" || text == "false" || text == "False")) {
    value.set_bool_value(text[0] == 't' || text[0] == 'T');
  } else {
    value.set_string_value(text);
  }
}

class Reader {
 public:
  explicit Reader(BatchFile& file) : file_(file) {}

  absl::Status ReadMessage(const YAML::Node& node, const std::string& path, pb::Message& message) {
    const pb::Descriptor& type = *message.GetDescriptor();
    if (auto* options = pb::DynamicCastMessage<pb::Struct>(&message); options && node.IsMap()) {
      return ReadOptions(node, path, 0, *options);
    }
    if (const auto* shorthand = type.FindFieldByName("backend");
        node.IsScalar() && shorthand != nullptr && shorthand->index() == 0) {
      return ReadValue(node, absl::StrCat(path, ".backend"), *shorthand, message);
    }
    if (!node.IsMap()) return Expected("keys with values", node, path);
    ABSL_RETURN_IF_ERROR(CheckKeys(node, path));
    for (const auto& entry : node) {
      const std::string& key = entry.first.Scalar();
      const pb::FieldDescriptor* field = type.FindFieldByName(key);
      if (field == nullptr) return Error(entry.first, path, UnknownWord("key", key, KeysOf(type)));
      const std::string field_path = path.empty() ? key : absl::StrCat(path, ".", key);
      if (entry.second.IsNull()) return Error(entry.first, field_path, "has no value");
      file_.lines[field_path] = LineOf(entry.first.Mark());
      ABSL_RETURN_IF_ERROR(ReadField(entry.second, field_path, *field, message));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status ReadField(const YAML::Node& node, const std::string& path,
                         const pb::FieldDescriptor& field, pb::Message& message) {
    if (field.is_map()) return ReadTextMap(node, path, field, message);
    if (!field.is_repeated()) return ReadValue(node, path, field, message);
    if (!node.IsSequence()) return ReadItem(node, path + "[0]", field, message);
    int index = 0;
    for (const YAML::Node& item : node) {
      ABSL_RETURN_IF_ERROR(ReadItem(item, absl::StrCat(path, "[", index++, "]"), field, message));
    }
    return absl::OkStatus();
  }

  // Three of the batch's lists take items that their field's type could not hold.
  absl::Status ReadItem(const YAML::Node& node, const std::string& path,
                        const pb::FieldDescriptor& field, pb::Message& message) {
    auto* batch = pb::DynamicCastMessage<v1::BatchSpec>(&message);
    const std::string_view key = batch == nullptr ? "" : field.name();
    file_.lines[path] = LineOf(node.Mark());
    if (key == "batch_size" && node.IsScalar() && absl::EqualsIgnoreCase(node.Scalar(), "auto")) {
      batch->set_auto_batch_size(true);
      return Visit(node, path);
    }
    if (key == "models" && node.IsMap()) {
      v1::ModelSettings& settings = *batch->add_model_settings();
      ABSL_RETURN_IF_ERROR(ReadMessage(node, path, settings));
      if (settings.model().empty()) return Error(node, path, "needs the key 'model'");
      batch->add_models(settings.model());
      return absl::OkStatus();
    }
    if (key != "shapes" || !node.IsSequence()) return ReadValue(node, path, field, message);
    std::string& shape = *batch->add_shapes();
    for (const YAML::Node& size : node) {
      if (!size.IsScalar()) return Expected("a size", size, path);
      ABSL_RETURN_IF_ERROR(Visit(size, path));
      absl::StrAppend(&shape, shape.empty() ? "" : "x", size.Scalar());
    }
    return Visit(node, path);
  }

  absl::Status ReadTextMap(const YAML::Node& node, const std::string& path,
                           const pb::FieldDescriptor& field, pb::Message& message) {
    if (!node.IsMap()) return Expected("keys with values", node, path);
    ABSL_RETURN_IF_ERROR(CheckKeys(node, path));
    const pb::Descriptor& type = *field.message_type();
    for (const auto& item : node) {
      const std::string item_path = absl::StrCat(path, ".", Printable(item.first.Scalar()));
      pb::Message& entry = *message.GetReflection()->AddMessage(&message, &field);
      ABSL_RETURN_IF_ERROR(ReadValue(item.first, item_path, *type.map_key(), entry));
      ABSL_RETURN_IF_ERROR(ReadValue(item.second, item_path, *type.map_value(), entry));
    }
    return absl::OkStatus();
  }

  absl::Status ReadValue(const YAML::Node& node, const std::string& path,
                         const pb::FieldDescriptor& field, pb::Message& message) {
    ABSL_RETURN_IF_ERROR(Visit(node, path));
    file_.lines[path] = LineOf(node.Mark());
    const pb::Reflection& reflection = *message.GetReflection();
    const auto store = [&](auto add, auto set, const auto& value) {
      (reflection.*(field.is_repeated() ? add : set))(&message, &field, value);
      return absl::OkStatus();
    };
    switch (field.cpp_type()) {
      case pb::FieldDescriptor::CPPTYPE_MESSAGE:
        return ReadMessage(node, path,
                           field.is_repeated() ? *reflection.AddMessage(&message, &field)
                                               : *reflection.MutableMessage(&message, &field));
      case pb::FieldDescriptor::CPPTYPE_UINT32:
        if (uint32_t value = 0; node.IsScalar() && absl::SimpleAtoi(node.Scalar(), &value)) {
          return store(&pb::Reflection::AddUInt32, &pb::Reflection::SetUInt32, value);
        }
        return Expected("a positive whole number", node, path);
      case pb::FieldDescriptor::CPPTYPE_DOUBLE:
        if (double value = 0; node.IsScalar() && absl::SimpleAtod(node.Scalar(), &value)) {
          return store(&pb::Reflection::AddDouble, &pb::Reflection::SetDouble, value);
        }
        return Expected("a number", node, path);
      case pb::FieldDescriptor::CPPTYPE_BOOL:
        if (bool value = false; YAML::convert<bool>::decode(node, value)) {
          return store(&pb::Reflection::AddBool, &pb::Reflection::SetBool, value);
        }
        return Expected("true or false", node, path);
      default:
        if (!node.IsScalar()) return Expected("text", node, path);
        if (field.is_repeated()) {
          reflection.AddString(&message, &field, node.Scalar());
        } else {
          reflection.SetString(&message, &field, node.Scalar());
        }
        return absl::OkStatus();
    }
  }

  absl::Status ReadOptions(const YAML::Node& node, const std::string& path, int depth,
                           pb::Struct& options) {
    ABSL_RETURN_IF_ERROR(CheckKeys(node, path));
    for (const auto& entry : node) {
      pb::Value& value = (*options.mutable_fields())[entry.first.Scalar()];
      ABSL_RETURN_IF_ERROR(ReadOption(entry.second, path, depth + 1, value));
    }
    return absl::OkStatus();
  }

  absl::Status ReadOption(const YAML::Node& node, const std::string& path, int depth,
                          pb::Value& value) {
    ABSL_RETURN_IF_ERROR(Visit(node, path));
    if (depth > kMaxOptionDepth) {
      return Error(node, path, absl::StrCat("is nested more than ", kMaxOptionDepth, " deep"));
    }
    if (node.IsMap()) return ReadOptions(node, path, depth, *value.mutable_struct_value());
    if (node.IsSequence()) {
      pb::ListValue& list = *value.mutable_list_value();
      for (const YAML::Node& item : node) {
        ABSL_RETURN_IF_ERROR(ReadOption(item, path, depth + 1, *list.add_values()));
      }
    } else if (node.IsNull()) {
      value.set_null_value(pb::NULL_VALUE);
    } else {
      ReadUntypedScalar(node, value);
    }
    return absl::OkStatus();
  }

  absl::Status CheckKeys(const YAML::Node& mapping, const std::string& path) {
    std::set<std::string> seen;
    for (const auto& entry : mapping) {
      if (!entry.first.IsScalar()) return Expected("a key", entry.first, path);
      ABSL_RETURN_IF_ERROR(Visit(entry.first, path));
      if (!seen.insert(entry.first.Scalar()).second) {
        return Error(entry.first, path,
                     absl::StrCat("the key ", Describe(entry.first), " is repeated"));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Visit(const YAML::Node& node, const std::string& path) {
    if (node.IsScalar()) {
      bytes_ += node.Scalar().size();
      if (!IsValidUtf8(node.Scalar())) return Error(node, path, "is not UTF-8 text");
    }
    if (++nodes_ > kMaxNodes || bytes_ > kMaxExpandedBytes) {
      return Error(node, path, "the batch is too large once its aliases are expanded");
    }
    return absl::OkStatus();
  }

  absl::Status Expected(std::string_view wanted, const YAML::Node& node,
                        const std::string& path) const {
    return Error(node, path, absl::StrCat("expected ", wanted, ", found ", Describe(node)));
  }

  absl::Status Error(const YAML::Node& node, const std::string& path,
                     std::string_view message) const {
    return ErrorAt(file_.file_name, LineOf(node.Mark()),
                   absl::StrCat(path, path.empty() ? "" : ": ", message));
  }

  BatchFile& file_;
  int nodes_ = 0;
  size_t bytes_ = 0;
};

// Null for a file with nothing in it.
absl::StatusOr<YAML::Node> LoadDocument(std::string_view file_name, std::string_view text) {
  std::vector<YAML::Node> documents;
  try {
    documents = YAML::LoadAll(std::string(text));
  } catch (const YAML::Exception& error) {
    return ErrorAt(file_name, LineOf(error.mark),
                   absl::StrCat("syntax error: ", Printable(error.msg)));
  }
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  if (documents.size() > 1) {
    return ErrorAt(file_name, LineOf(documents[1].Mark()),
                   "a second document starts here, but a file holds one");
  }
  return documents.empty() ? YAML::Node() : documents[0];
}

absl::StatusOr<BatchFile> ReadDocument(std::string_view file_name, const YAML::Node& document) {
  BatchFile file{.file_name = std::string(file_name)};
  file.lines["models"] = LineOf(document.Mark());  // To locate the error if it is missing.
  ABSL_RETURN_IF_ERROR(Reader(file).ReadMessage(document, "", file.spec));
  // Without its folder, so that the same batch sent from another checkout is the same.
  const std::string name = Printable(file_name.substr(file_name.rfind('/') + 1));
  for (int i = 0; i < file.spec.overrides_size(); ++i) {
    const int line = file.lines[absl::StrCat("overrides[", i, "]")];
    const bool shares_line = i > 0 && file.lines[absl::StrCat("overrides[", i - 1, "]")] == line;
    v1::Override& override = *file.spec.mutable_overrides(i);
    if (!override.origin().empty()) continue;
    override.set_origin(
        absl::StrCat(name, ":", line, shares_line ? absl::StrCat(" (number ", i + 1, ")") : ""));
  }
  return file;
}

}  // namespace

absl::StatusOr<BatchFile> BatchFile::Parse(std::string_view file_name, std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const YAML::Node document, LoadDocument(file_name, text));
  if (document.IsNull()) return ErrorAt(file_name, 1, "the batch is empty; it needs 'models'");
  return ReadDocument(file_name, document);
}

absl::StatusOr<BatchFile> BatchFile::ParseOverrides(std::string_view file_name,
                                                    std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const YAML::Node document, LoadDocument(file_name, text));
  if (!document.IsMap()) {
    YAML::Node wrapped(YAML::NodeType::Map);
    if (!document.IsNull()) wrapped["overrides"] = document;
    return ReadDocument(file_name, wrapped);
  }
  for (const auto& entry : document) {
    if (entry.first.IsScalar() && entry.first.Scalar() == "overrides") continue;
    return ErrorAt(
        file_name, LineOf(entry.first.Mark()),
        absl::StrCat("a shared file holds only 'overrides', not ", Describe(entry.first)));
  }
  return ReadDocument(file_name, document);
}

absl::Status BatchFile::Locate(const absl::Status& field_error) const {
  const std::string_view message = field_error.message();
  const auto line = lines.find(std::string(message.substr(0, message.find(':'))));
  return line == lines.end() ? field_error : ErrorAt(file_name, line->second, message);
}

void BatchFile::Forget(const std::string& key) {
  spec.GetReflection()->ClearField(&spec, spec.GetDescriptor()->FindFieldByName(key));
  std::erase_if(lines, [&](const auto& entry) {
    return entry.first.substr(0, entry.first.find_first_of(".[")) == key;
  });
}

}  // namespace tandem
