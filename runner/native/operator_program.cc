// Calls one operator through the dispatcher, with or without its backward pass.

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/version.h>

#include <string>

#include "runner/native/arguments.h"
#include "runner/native/failure.h"
#include "runner/native/program.h"

namespace tandem::native {
namespace {

c10::OperatorHandle FindOperator(const Json& call) {
  const c10::OperatorName name(call.at("operator"), call.value("overload", ""));
  if (const auto found = c10::Dispatcher::singleton().findSchema(name)) return *found;
  throw Failure(kUnsupported, "LibTorch " TORCH_VERSION " has no operator " + c10::toString(name));
}

class Forward : public Program {
 public:
  Forward(const Json& call, const Inputs& inputs)
      : operator_(FindOperator(call)),
        arguments_(BindArguments(operator_.schema(), call, inputs)) {}

  void Call() override {
    stack_ = arguments_;
    operator_.callBoxed(stack_);
  }

  std::vector<Output> Outputs() const override { return {{"output", stack_.back()}}; }
  void Release() override { stack_.clear(); }

  c10::IValue Run() {
    Call();
    return torch::jit::pop(stack_);
  }

 private:
  c10::OperatorHandle operator_;
  torch::jit::Stack arguments_;
  torch::jit::Stack stack_;
};

class Backward : public Program {
 public:
  Backward(const Json& call, const Inputs& inputs)
      : forward_(call, inputs),
        backward_only_(call.value("backward_only", false)),
        upstream_{inputs.Find("(upstream)")} {
    for (size_t i = 0; i < inputs.tensors().size(); ++i) {
      if (!inputs.tensors()[i].is_floating_point()) continue;
      leaves_.push_back(inputs.tensors()[i].requires_grad_());
      names_.push_back("gradient[" + std::to_string(i) + "]");
    }
  }

  std::vector<Output> Evaluate() override {
    // Drop the retained graph: it is invalid if the inputs that it saved have been written to.
    retained_.clear();
    output_ = RunForward();
    gradients_ = Differentiate(output_);
    std::vector<Output> outputs = Outputs();
    Release();
    return outputs;
  }

  void PrepareCalls() override {
    if (backward_only_ && retained_.empty()) retained_ = RunForward();
  }

  void Call() override {
    Release();
    if (!backward_only_) output_ = RunForward();
    gradients_ = Differentiate(backward_only_ ? retained_ : output_);
  }

  std::vector<Output> Outputs() const override {
    std::vector<Output> outputs;
    if (!output_.empty()) outputs.push_back({"output", output_[0].detach()});
    for (size_t i = 0; i < gradients_.size(); ++i) {
      outputs.push_back({names_[i], gradients_[i], "gradient"});
    }
    return outputs;
  }

  void Release() override {
    output_.clear();
    gradients_.clear();
  }

 private:
  std::vector<at::Tensor> RunForward() {
    const c10::AutoGradMode recording(true);
    return {forward_.Run().toTensor()};
  }

  std::vector<at::Tensor> Differentiate(const std::vector<at::Tensor>& output) const {
    return torch::autograd::grad(output, leaves_, upstream_, /*retain_graph=*/backward_only_,
                                 /*create_graph=*/false, /*allow_unused=*/true);
  }

  Forward forward_;
  bool backward_only_;
  std::vector<at::Tensor> upstream_;
  std::vector<at::Tensor> leaves_;
  std::vector<std::string> names_;
  std::vector<at::Tensor> retained_;
  std::vector<at::Tensor> output_;
  std::vector<at::Tensor> gradients_;
};

}  // namespace

std::unique_ptr<Program> LoadOperatorProgram(const Json& call, const Inputs& inputs) {
  if (call.value("backward", false)) return std::make_unique<Backward>(call, inputs);
  return std::make_unique<Forward>(call, inputs);
}

}  // namespace tandem::native
