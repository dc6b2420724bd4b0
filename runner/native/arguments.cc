#include "runner/native/arguments.h"

#include <ATen/core/jit_type.h>

#include <string>
#include <utility>

#include "runner/native/failure.h"

namespace tandem::native {
namespace {

using c10::TypeKind;

c10::IValue Convert(const Json& value, const c10::TypePtr& type, const Inputs& inputs);

c10::IValue ConvertSequence(const Json& items, const c10::TypePtr& type, const Inputs& inputs) {
  if (type->kind() == TypeKind::ListType) {
    c10::impl::GenericList list(type->containedType(0));
    for (const Json& item : items) list.push_back(Convert(item, list.elementType(), inputs));
    return list;
  }
  std::vector<c10::IValue> elements;
  for (const c10::TypePtr& element : type->containedTypes()) {
    elements.push_back(Convert(items[elements.size()], element, inputs));
  }
  return c10::ivalue::Tuple::createNamed(std::move(elements), type->expect<c10::TupleType>());
}

c10::IValue ConvertDict(const Json& pairs, const c10::TypePtr& type, const Inputs& inputs) {
  c10::impl::GenericDict dict(type->containedType(0), type->containedType(1));
  for (const Json& pair : pairs) {
    dict.insert(Convert(pair[0], dict.keyType(), inputs),
                Convert(pair[1], dict.valueType(), inputs));
  }
  return dict;
}

c10::IValue Convert(const Json& value, const c10::TypePtr& type, const Inputs& inputs) {
  switch (type->kind()) {
    case TypeKind::OptionalType:
      return value.is_null() ? c10::IValue() : Convert(value, type->containedType(0), inputs);
    case TypeKind::NoneType:
      if (value.is_null()) return {};
      break;
    case TypeKind::TensorType:
      if (value.contains("tensor")) return inputs.Find(value["tensor"]);
      break;
    case TypeKind::BoolType:
      if (value.is_boolean()) return value.get<bool>();
      break;
    case TypeKind::IntType:
    case TypeKind::SymIntType:
      if (value.is_number_integer()) return value.get<int64_t>();
      break;
    case TypeKind::NumberType:
      if (value.is_boolean()) return value.get<bool>();
      if (value.is_number_integer()) return value.get<int64_t>();
      [[fallthrough]];
    case TypeKind::FloatType:
      if (value.is_number()) return value.get<double>();
      break;
    case TypeKind::StringType:
      if (value.is_string()) return value.get<std::string>();
      break;
    case TypeKind::ListType:
      if (value.is_array()) return ConvertSequence(value, type, inputs);
      break;
    case TypeKind::TupleType:
      if (value.is_array() && value.size() == type->containedTypes().size()) {
        return ConvertSequence(value, type, inputs);
      }
      break;
    case TypeKind::DictType:
      if (value.contains("dict")) return ConvertDict(value["dict"], type, inputs);
      break;
    default:
      break;
  }
  throw Failure(kException, value.dump() + " is not of type " + type->annotation_str());
}

c10::IValue ConvertArgument(const Json& value, const c10::Argument& argument,
                            const Inputs& inputs) {
  // For an `int[2]` argument, a single number stands for both elements.
  const bool repeats = argument.N().has_value() && value.is_number();
  return Convert(repeats ? Json(*argument.N(), value) : value, argument.type(), inputs);
}

std::vector<c10::IValue> Bind(const std::vector<c10::Argument>& wanted, const Json& positional,
                              Json keywords, const Inputs& inputs, std::vector<c10::IValue> stack) {
  if (stack.size() + positional.size() > wanted.size()) {
    throw Failure(kException, "there are too many arguments");
  }
  for (const Json& value : positional) {
    stack.push_back(ConvertArgument(value, wanted[stack.size()], inputs));
  }
  while (stack.size() < wanted.size()) {
    const c10::Argument& argument = wanted[stack.size()];
    if (keywords.contains(argument.name())) {
      stack.push_back(ConvertArgument(keywords[argument.name()], argument, inputs));
      keywords.erase(argument.name());
    } else if (argument.default_value()) {
      stack.push_back(*argument.default_value());
    } else {
      throw Failure(kException, argument.name() + " is missing");
    }
  }
  if (!keywords.empty()) throw Failure(kException, "unknown keyword " + keywords.begin().key());
  return stack;
}

}  // namespace

std::vector<c10::IValue> BindArguments(const c10::FunctionSchema& schema, const Json& call,
                                       const Inputs& inputs, std::vector<c10::IValue> stack) {
  try {
    return Bind(schema.arguments(), call.at("arguments"), call.value("keywords", Json::object()),
                inputs, std::move(stack));
  } catch (const Failure& error) {
    throw Failure("the inputs do not fit " + c10::toString(schema), error);
  }
}

}  // namespace tandem::native
