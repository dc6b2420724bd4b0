// Loads and runs a TorchScript module.

#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/version.h>

#include <string>
#include <utility>

#include "runner/native/arguments.h"
#include "runner/native/failure.h"
#include "runner/native/program.h"

namespace tandem::native {
namespace {

torch::jit::Module Open(const std::string& path, c10::Device device) {
  try {
    torch::jit::Module module = torch::jit::load(path, device);
    // A frozen module has no `training` attribute.
    if (module.hasattr("training")) module.eval();
    return module;
  } catch (const std::exception& error) {
    throw Failure("LibTorch " TORCH_VERSION " cannot load the TorchScript module " + path, error);
  }
}

class JitProgram : public Program {
 public:
  JitProgram(const Json& call, const Inputs& inputs, c10::Device device)
      : module_(Open(call.at("artifact"), device)),
        forward_(module_.get_method("forward").function()),
        arguments_(BindArguments(forward_.getSchema(), call, inputs, {module_._ivalue()})) {
    for (const torch::jit::Module& owner : module_.modules()) SaveBuffers(owner._ivalue());
  }

  void Rewind() override {
    for (const Attribute& attribute : attributes_) {
      attribute.owner->setSlot(attribute.slot, attribute.value);
    }
    for (Snapshot& buffer : buffers_) buffer.RestoreIfChanged();
  }

  // Run the function directly: Module::forward looks it up and checks its arguments in every call.
  void Call() override {
    stack_ = arguments_;
    forward_.run(stack_);
  }

  std::vector<Output> Outputs() const override { return {{"output", stack_.back()}}; }
  void Release() override { stack_.clear(); }

 private:
  struct Attribute {
    torch::jit::ObjectPtr owner;
    size_t slot;
    c10::IValue value;
  };

  // Saves both the buffers and their slots, as a module may update a buffer or assign a new one.
  void SaveBuffers(const torch::jit::ObjectPtr& owner) {
    for (size_t slot = 0; slot < owner->slots().size(); ++slot) {
      const c10::IValue& value = owner->getSlot(slot);
      if (!value.isTensor() || owner->type()->is_parameter(slot)) continue;
      attributes_.push_back({owner, slot, value});
      const at::Tensor& tensor = value.toTensor();
      if (tensor.defined() && tensor.layout() == at::kStrided) buffers_.emplace_back(tensor);
    }
  }

  torch::jit::Module module_;
  torch::jit::Function& forward_;
  torch::jit::Stack arguments_;
  torch::jit::Stack stack_;
  std::vector<Attribute> attributes_;
  std::vector<Snapshot> buffers_;
};

}  // namespace

std::unique_ptr<Program> LoadJitProgram(const Json& call, const Inputs& inputs,
                                        c10::Device device) {
  return std::make_unique<JitProgram>(call, inputs, device);
}

}  // namespace tandem::native
