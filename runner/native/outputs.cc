#include "runner/native/outputs.h"

#include <ATen/core/class_type.h>
#include <ATen/ops/scalar_tensor.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <optional>
#include <utility>

#include "runner/native/failure.h"
#include "runner/native/sketches.h"
#include "runner/native/snapshot.h"
#include "runner/native/summaries.h"

namespace tandem::native {
namespace {

using Children = std::vector<std::pair<std::string, c10::IValue>>;

const std::map<at::ScalarType, const char*> kReadableDtypes = {{at::kBool, "bool"},
                                                               {at::kByte, "uint8"},
                                                               {at::kUInt16, "uint16"},
                                                               {at::kUInt32, "uint32"},
                                                               {at::kUInt64, "uint64"},
                                                               {at::kChar, "int8"},
                                                               {at::kShort, "int16"},
                                                               {at::kInt, "int32"},
                                                               {at::kLong, "int64"},
                                                               {at::kHalf, "float16"},
                                                               {at::kBFloat16, "bfloat16"},
                                                               {at::kFloat, "float32"},
                                                               {at::kDouble, "float64"},
                                                               {at::kComplexFloat, "complex64"},
                                                               {at::kComplexDouble, "complex128"}};

// Quotes a string as Python's repr() does.
std::string Quoted(const std::string& text) {
  const bool has_only_single =
      text.find('\'') != std::string::npos && text.find('"') == std::string::npos;
  const char quote = has_only_single ? '"' : '\'';
  std::string quoted(1, quote);
  for (const char letter : text) {
    if (letter == '\n' || letter == '\r' || letter == '\t') {
      quoted += letter == '\n' ? "\\n" : letter == '\r' ? "\\r" : "\\t";
      continue;
    }
    if (letter == quote || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + quote;
}

bool IsIdentifier(const std::string& text) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
         std::ranges::all_of(text, [](unsigned char letter) {
           return std::isalnum(letter) != 0 || letter == '_' || letter >= 0x80;
         });
}

std::string Label(const c10::IValue& key) {
  if (key.isString()) {
    const std::string& text = key.toStringRef();
    return IsIdentifier(text) ? "." + text : "[" + Quoted(text) + "]";
  }
  if (key.isBool()) return key.toBool() ? "[True]" : "[False]";
  if (key.isInt()) return "[" + std::to_string(key.toInt()) + "]";
  return key.isDouble() ? "[" + Json(key.toDouble()).dump() + "]" : "[...]";
}

Children Numbered(c10::ArrayRef<c10::IValue> items) {
  Children children;
  for (const c10::IValue& item : items) {
    children.emplace_back("[" + std::to_string(children.size()) + "]", item);
  }
  return children;
}

Children ChildrenOf(const c10::IValue& value) {
  if (value.isTuple()) return Numbered(value.toTupleRef().elements().asArrayRef());
  if (value.isList()) return Numbered(value.toListRef());
  Children members;
  if (value.isGenericDict()) {
    for (const auto& entry : value.toGenericDict()) {
      members.emplace_back(Label(entry.key()), entry.value());
    }
  } else if (value.isObject()) {
    const c10::ivalue::Object& object = value.toObjectRef();
    for (size_t slot = 0; slot < object.slots().size(); ++slot) {
      members.emplace_back("." + object.type()->getAttributeName(slot), object.getSlot(slot));
    }
  }
  std::ranges::stable_sort(members, {}, &Children::value_type::first);
  return members;
}

std::string Text(const c10::IValue& leaf) {
  if (leaf.isNone() || leaf.isTensor()) return "None";
  if (leaf.isString()) return Quoted(leaf.toStringRef());
  if (leaf.isTuple() || leaf.isList() || leaf.isGenericDict()) return "(empty)";
  return c10::str(leaf);
}

void AddLeaves(const Output& output, std::vector<Output>& leaves) {
  const Children children = ChildrenOf(output.value);
  for (const auto& [label, child] : children) {
    AddLeaves({output.name + label, child, output.group}, leaves);
  }
  if (children.empty()) leaves.push_back(output);
}

void WriteLeaf(const Output& output, Sketcher& sketcher, std::ofstream& file, Json& messages) {
  Json& message = messages.emplace_back(Json{{"name", output.name}});
  if (!output.group.empty()) message["group"] = output.group;
  if (const std::optional<at::Tensor> tensor = AsTensor(output.value)) {
    message["dtype"] = kReadableDtypes.at(tensor->scalar_type());
    message["shape"] = tensor->sizes().vec();
    message["offset"] = static_cast<int64_t>(file.tellp());
    if (sketcher.AppliesTo(*tensor)) {
      message["sketch_values"] = sketcher.Write(file, *tensor);
    } else {
      file.write(static_cast<const char*>(Dense(*tensor).const_data_ptr()), tensor->nbytes());
    }
  } else {
    message["text"] = Text(output.value);
  }
}

Sketcher SketcherFor(const Json& request, const std::vector<Output>& leaves) {
  int64_t numbers = 0;
  for (const Output& leaf : leaves) {
    if (const std::optional<at::Tensor> tensor = AsTensor(leaf.value)) {
      numbers += CountNumbers(*tensor);
    }
  }
  // Protobuf writes a 64-bit number as a string.
  const uint64_t max_bytes = std::stoull(request.value("most_output_bytes", "0"));
  return {JobBlockSize(request.at("outputs_file"), max_bytes, numbers),
          request.contains("draw") ? std::optional(KeyOf(request["draw"], 0)) : std::nullopt};
}

}  // namespace

std::optional<at::Tensor> AsTensor(const c10::IValue& leaf) {
  if (leaf.isScalar()) return at::scalar_tensor(leaf.toScalar(), leaf.toScalar().type());
  if (!leaf.isTensor() || !leaf.toTensor().defined()) return std::nullopt;
  at::Tensor tensor = leaf.toTensor();
  if (tensor.is_quantized()) tensor = tensor.dequantize();
  if (!kReadableDtypes.contains(tensor.scalar_type())) {
    tensor = tensor.to(tensor.is_complex() ? at::kComplexFloat : at::kFloat);
  }
  return tensor.layout() == at::kStrided ? tensor.detach() : Dense(tensor);
}

std::vector<Output> LeavesOf(const std::vector<Output>& outputs) {
  std::vector<Output> leaves;
  for (const Output& output : outputs) AddLeaves(output, leaves);
  return leaves;
}

Json WriteOutputs(const Json& request, const std::vector<Output>& outputs) {
  const std::vector<Output> leaves = LeavesOf(outputs);
  Sketcher sketcher = SketcherFor(request, leaves);
  Json messages = Json::array();
  std::ofstream file(request.at("outputs_file").get<std::string>(), std::ios::binary);
  for (const Output& leaf : leaves) WriteLeaf(leaf, sketcher, file, messages);
  file.close();
  if (!file) {
    throw Failure(kInfra, c10::str("cannot store the model's outputs: ", std::strerror(errno)));
  }
  return messages;
}

}  // namespace tandem::native
