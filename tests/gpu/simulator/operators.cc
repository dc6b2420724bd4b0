// Replaces each of PyTorch's CUDA kernels with an emulation, when CUDA starts in a process.

#include <ATen/Context.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "composites.h"
#include "emulation.h"

namespace simulator {
namespace {

using c10::DispatchKey;
using c10::OperatorHandle;
using torch::jit::Stack;

// Operators that launch no kernel. PyTorch's own code for them works on the simulated runtime.
constexpr std::array kKeptPrefixes = {"aten::empty",
                                      "aten::resize",
                                      "aten::_resize",
                                      "aten::set_",
                                      "aten::is_set_to",
                                      "aten::record_stream",
                                      "aten::is_pinned",
                                      "aten::_pin_memory",
                                      "aten::_local_scalar_dense",
                                      "aten::_fused_sdp_choice",
                                      "aten::_nested",
                                      "aten::_efficientzerotensor"};

bool HasPrefix(std::string_view name, const auto& prefixes) {
  return std::ranges::any_of(prefixes,
                             [&](const char* prefix) { return name.starts_with(prefix); });
}

c10::IValue& ArgumentOf(const OperatorHandle& op, Stack* stack, size_t index) {
  return torch::jit::peek(*stack, index, op.schema().arguments().size());
}

void WaitForStream() { c10::cuda::getCurrentCUDAStream().synchronize(); }

// Emulates the operator. Like a real CUDA kernel, refuses any CPU tensor that is not a scalar.
void Compute(const OperatorHandle& op, Stack* stack) {
  for (const c10::IValue& argument : torch::jit::last(*stack, op.schema().arguments().size())) {
    const auto values = argument.isTensorList() ? argument.toListRef() : c10::ArrayRef(argument);
    for (const c10::IValue& value : values) {
      if (!value.isTensor() || !value.toTensor().defined()) continue;
      const at::Tensor& tensor = value.toTensor();
      TORCH_CHECK(!tensor.is_cpu() || tensor.dim() == 0 || tensor.numel() == 0,
                  "Expected all tensors to be on the same device, but found at least two devices, "
                  "cuda and cpu, in ",
                  op.schema().name());
    }
  }
  Emulate(op, stack);
}

// The host needs a value or a size from the device, so it waits.
void ComputeAndWait(const OperatorHandle& op, Stack* stack) {
  Compute(op, stack);
  WaitForStream();
}

// Indexing waits only to count the elements of a mask.
void Index(const OperatorHandle& op, Stack* stack) {
  const bool has_mask =
      std::ranges::any_of(ArgumentOf(op, stack, 1).toListRef(), [](const c10::IValue& index) {
        return index.isTensor() && index.toTensor().defined() &&
               index.toTensor().scalar_type() == at::kBool;
      });
  Compute(op, stack);
  if (has_mask) WaitForStream();
}

// A blocking copy to or from the host waits. A copy to pageable memory waits even if non-blocking.
void Copy(const OperatorHandle& op, Stack* stack) {
  const at::Tensor& destination = ArgumentOf(op, stack, 0).toTensor();
  const bool uses_host = destination.is_cpu() || ArgumentOf(op, stack, 1).toTensor().is_cpu();
  const bool waits = (uses_host && !ArgumentOf(op, stack, 2).toBool()) ||
                     (destination.is_cpu() && !destination.is_pinned());
  Emulate(op, stack);
  if (waits) WaitForStream();
}

// The runtime zeroes a large buffer without touching it.
void Zero(const OperatorHandle& op, Stack* stack) {
  const at::Tensor& tensor = stack->back().toTensor();
  if (tensor.numel() == 0 || !tensor.is_non_overlapping_and_dense()) return Emulate(op, stack);
  C10_CUDA_CHECK(cudaMemsetAsync(tensor.data_ptr(), 0, tensor.nbytes(),
                                 c10::cuda::getCurrentCUDAStream(tensor.get_device())));
}

// The CPU's softmax lacks `half_to_float`, so convert the input to float32 first.
void Softmax(const OperatorHandle& op, Stack* stack) {
  if (c10::IValue& half_to_float = ArgumentOf(op, stack, 2); half_to_float.toBool()) {
    half_to_float = false;
    ArgumentOf(op, stack, 0) = ArgumentOf(op, stack, 0).toTensor().to(at::kFloat);
  }
  Compute(op, stack);
}

void SoftmaxBackward(const OperatorHandle& op, Stack* stack) {
  const at::ScalarType input_type = ArgumentOf(op, stack, 3).toScalarType();
  ArgumentOf(op, stack, 3) = ArgumentOf(op, stack, 0).toTensor().scalar_type();
  Compute(op, stack);
  stack->back() = stack->back().toTensor().to(input_type);
}

template <c10::KernelFunction::BoxedKernelFunction* Kernel>
torch::CppFunction Boxed() {
  return torch::CppFunction::makeFromBoxedFunction<Kernel>();
}

bool ReturnsView(const OperatorHandle& op) {
  return op.hasTag(at::Tag::inplace_view) ||
         std::ranges::any_of(op.schema().returns(), [](const c10::Argument& result) {
           return result.alias_info() != nullptr && !result.alias_info()->isWrite();
         });
}

std::optional<torch::CppFunction> ReplacementFor(const OperatorHandle& op) {
  const std::string& name = op.schema().name();
  if (name == "aten::copy_") return Boxed<Copy>();
  if (name == "aten::zero_") return Boxed<Zero>();
  // PyTorch would choose among kernels that only CUDA has.
  if (name == "aten::convolution" || name == "aten::_convolution") return Boxed<Compute>();

  if (!op.hasKernelForDispatchKey(DispatchKey::CUDA) ||
      !op.hasComputedKernelForDispatchKey(DispatchKey::CPU) || ReturnsView(op) ||
      HasPrefix(name, kKeptPrefixes)) {
    return std::nullopt;
  }
  if (name == "aten::index") return Boxed<Index>();
  if (op.schema().overload_name().empty()) {
    if (name == "aten::_softmax" || name == "aten::_log_softmax") return Boxed<Softmax>();
    if (name.ends_with("softmax_backward_data")) return Boxed<SoftmaxBackward>();
  }
  // These operators take lengths or factors in CPU tensors, so skip the device check.
  if (HasPrefix(name, std::array{"aten::_foreach_", "aten::_ctc_loss"})) return Boxed<Emulate>();
  if (op.hasTag(at::Tag::dynamic_output_shape) || op.hasTag(at::Tag::data_dependent_output)) {
    return Boxed<ComputeAndWait>();
  }
  return Boxed<Compute>();
}

// Hides the dispatcher's warning that a kernel is being replaced.
class Silence : public c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

[[gnu::constructor]] void ReplaceKernels() {
  Silence silence;
  const c10::WarningUtils::WarningHandlerGuard silenced(&silence);
  // Destroying a library would remove its kernels. A user's own operators stay as they are.
  auto& libraries = *new std::map<std::string, torch::Library>;
  for (const char* name : {"aten", "torchvision"}) {
    libraries.try_emplace(name, torch::Library::IMPL, name, DispatchKey::CUDA, __FILE__, __LINE__);
  }
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
    const auto library = libraries.find(std::string(name.getNamespace().value_or("")));
    const std::optional<OperatorHandle> op = dispatcher.findSchema(name);
    if (library == libraries.end() || !op) continue;
    if (std::optional<torch::CppFunction> kernel = ReplacementFor(*op)) {
      library->second.impl(c10::toString(name).c_str(), std::move(*kernel));
    }
  }
  libraries.at("aten").impl("_fused_rms_norm_backward", RmsNormBackward);
  // Replace the cells for autograd too, so that it records the operators inside them.
  for (const DispatchKey key : {DispatchKey::CUDA, DispatchKey::AutogradCUDA}) {
    auto* library = new torch::Library(torch::Library::IMPL, "aten", key, __FILE__, __LINE__);
    library->impl("_thnn_fused_lstm_cell", LstmCell).impl("_thnn_fused_gru_cell", GruCell);
  }

  // cuDNN and fused attention have no CPU kernels.
  at::Context& context = at::globalContext();
  context.setUserEnabledCuDNN(false);
  context.setSDPUseFlash(false);
  context.setSDPUseMemEfficient(false);
  context.setSDPUseCuDNN(false);
}

}  // namespace
}  // namespace simulator
