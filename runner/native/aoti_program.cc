// Loads and runs an AOTInductor package.

#include <torch/csrc/inductor/aoti_package/model_package_loader.h>
#include <torch/version.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <string>
#include <utility>

#include "runner/native/failure.h"
#include "runner/native/program.h"

namespace tandem::native {
namespace {

using torch::inductor::AOTIModelPackageLoader;

// A package reads this variable once, in its first call.
constexpr char kCheckInputsVariable[] = "AOTI_RUNTIME_CHECK_INPUTS";

std::unique_ptr<AOTIModelPackageLoader> Open(const std::string& path) {
  try {
    // The default lets threads share a model, but costs a lock and an event in each call.
    return std::make_unique<AOTIModelPackageLoader>(path, "model", /*run_single_threaded=*/true);
  } catch (const std::exception& error) {
    if (MessageOf(error).find("undefined symbol") != std::string::npos) {
      throw Failure(path + " was made for another LibTorch than tandem-native's " TORCH_VERSION,
                    error);
    }
    throw Failure("LibTorch " TORCH_VERSION " cannot load the package " + path, error);
  }
}

// Returns the keys of a serialized pytree node, which stores them as JSON inside a string.
Json ContextOf(const Json& node) {
  const Json& context = node.at("context");
  if (context.is_object()) return context.value("dict_context", Json());
  return context.is_string() ? Json::parse(context.get<std::string>(), nullptr, false) : Json();
}

c10::IValue AsKey(const Json& key) {
  if (key.is_number_integer()) return key.get<int64_t>();
  return key.is_string() ? key.get<std::string>() : key.dump();
}

// Consumes tensors from the front of `flat`, and nests them as the serialized pytree `node` says.
// Only the outputs' names matter, so every container becomes a tuple or a dict.
c10::IValue Unflatten(const Json& node, std::span<const at::Tensor>& flat) {
  if (node.at("type").is_null()) {
    if (flat.empty()) throw Failure(kException, "the package gave fewer outputs than it declares");
    return std::exchange(flat, flat.subspan(1)).front();
  }
  std::vector<c10::IValue> children;
  for (const Json& child : node.at("children_spec")) children.push_back(Unflatten(child, flat));

  Json keys = ContextOf(node);
  Json keys_of_none = Json::array();
  // A dataclass has a second list of keys, for the fields that are None.
  if (keys.is_array() && keys.size() == 2 && keys[0].is_array() && keys[1].is_array()) {
    keys_of_none = keys[1];
    keys = Json(keys[0]);
  }
  if (!keys.is_array() || keys.size() != children.size()) {
    return c10::ivalue::Tuple::create(std::move(children));
  }
  c10::impl::GenericDict members(c10::AnyType::get(), c10::AnyType::get());
  for (size_t i = 0; i < keys.size(); ++i) members.insert(AsKey(keys[i]), children[i]);
  for (const Json& key : keys_of_none) members.insert(AsKey(key), c10::IValue());
  return members;
}

// Returns the call's tensors, with keywords in the order that the package was exported with.
std::vector<at::Tensor> FlatInputs(const Json& call, const Json& spec, const Inputs& inputs) {
  std::vector<at::Tensor> flat;
  const auto append = [&](const Json& leaves) {
    for (const Json& leaf : leaves) flat.push_back(inputs.Find(leaf.at("tensor")));
  };
  for (const Json& leaves : call.at("arguments")) append(leaves);
  const Json exported = ContextOf(spec.at("children_spec").at(1));
  for (const auto& [name, leaves] : call.at("keywords").items()) {
    if (!leaves.empty() && std::ranges::find(exported, Json(name)) == exported.end()) {
      throw Failure(kException, "the package was exported without the keyword " + name);
    }
  }
  for (const Json& name : exported) {
    append(call["keywords"].value(name.get<std::string>(), Json::array()));
  }
  return flat;
}

class AotiProgram : public Program {
 public:
  AotiProgram(const Json& call, const Inputs& inputs) : loader_(Open(call.at("artifact"))) {
    // The input spec and the output spec are each a version number and a tree.
    const std::vector<std::string> specs = loader_->get_call_spec();
    inputs_ = FlatInputs(call, Json::parse(specs.at(0)).at(1), inputs);
    output_spec_ = Json::parse(specs.at(1)).at(1);

    if (call.at("buffers").empty()) return;
    const auto constants = loader_->get_runner()->extract_constants_map(/*use_inactive=*/false);
    for (const Json& name : call["buffers"]) {
      const auto found = constants.find(name);
      if (found != constants.end()) buffers_.emplace_back(found->second);
    }
  }

  void Rewind() override {
    for (Snapshot& buffer : buffers_) buffer.RestoreIfChanged();
  }

  void Call() override {
    Release();
    outputs_ = loader_->run(inputs_);
  }

  std::vector<Output> Outputs() const override {
    std::span<const at::Tensor> flat = outputs_;
    return {{"output", Unflatten(output_spec_, flat)}};
  }

  void Release() override { outputs_.clear(); }

 private:
  std::unique_ptr<AOTIModelPackageLoader> loader_;
  std::vector<at::Tensor> inputs_;
  std::vector<at::Tensor> outputs_;
  Json output_spec_;
  std::vector<Snapshot> buffers_;
};

}  // namespace

std::unique_ptr<Program> LoadAotiProgram(const Json& call, const Inputs& inputs) {
  return std::make_unique<AotiProgram>(call, inputs);
}

void CheckAotiInputs(const Json& call, const Inputs& inputs) {
  // Load a separate copy of the package, so that the timed copy does not run the checks.
  setenv(kCheckInputsVariable, "1", /*overwrite=*/1);
  AotiProgram checking(call, inputs);
  try {
    checking.Call();
  } catch (const std::exception& error) {
    std::string given;
    for (const at::Tensor& tensor : inputs.tensors()) {
      given += c10::str(given.empty() ? "" : ", ", tensor.scalar_type(), tensor.sizes());
    }
    const std::string path = call["artifact"];
    throw Failure(path + " does not run on the model's inputs (" + given + ")", error);
  }
  unsetenv(kCheckInputsVariable);
}

}  // namespace tandem::native
