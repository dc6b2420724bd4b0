#include "emulation.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>
#include <c10/cuda/CUDAGraphsC10Utils.h>
#include <c10/cuda/CUDAGuard.h>

#include <cstring>

#include "streams.h"

namespace simulator {
namespace {

using torch::jit::Stack;

// Applies `change` to each tensor in a value, which may be a list.
c10::IValue MapTensors(const c10::IValue& value,
                       c10::function_ref<at::Tensor(const at::Tensor&)> change) {
  if (value.isTensor()) return value.toTensor().defined() ? change(value.toTensor()) : value;
  if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
  c10::impl::GenericList list(value.toList().elementType());
  for (const c10::IValue& element : value.toListRef()) list.push_back(MapTensors(element, change));
  return list;
}

// Returns the number of bytes from a tensor's first element to its last.
size_t SpanBytes(const at::Tensor& tensor) {
  return at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize());
}

// Returns a CPU tensor that views a CUDA tensor's memory, without keeping that memory alive.
at::Tensor HostView(const at::Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  auto view = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(c10::Storage::use_byte_size_t(), storage.nbytes(),
                   c10::DataPtr(const_cast<void*>(storage.data()), at::kCPU),
                   c10::GetCPUAllocator(), /*resizable=*/true),
      c10::DispatchKeySet(c10::DispatchKey::CPU), tensor.dtype());
  view.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                    tensor.storage_offset());
  view._set_conj(tensor.is_conj());
  view._set_neg(tensor.is_neg());
  return view;
}

// Seeds the CPU's generator from a CUDA generator's state, until destroyed. This makes seeding,
// saving and restoring the CUDA generator work, and each replay of a graph draws new numbers.
class BorrowedGenerator {
 public:
  explicit BorrowedGenerator(const at::PhiloxCudaState& state) {
    const uint64_t seed = state.captured_ ? *state.seed_.ptr : state.seed_.val;
    const uint64_t offset =
        state.captured_ ? *state.offset_.ptr + state.offset_intragraph_ : state.offset_.val;
    generator_.set_current_seed(c10::hash_combine(c10::twang_mix64(seed), offset));
  }
  BorrowedGenerator(const BorrowedGenerator&) = delete;
  BorrowedGenerator& operator=(const BorrowedGenerator&) = delete;
  ~BorrowedGenerator() { generator_.set_state(saved_); }

 private:
  at::Generator generator_ = at::detail::getDefaultCPUGenerator();
  at::Tensor saved_ = generator_.get_state();
};

// One call of an operator's CPU kernel. A graph keeps it, and runs it again at each replay.
struct HostCall {
  c10::OperatorHandle op;
  Stack arguments;
  std::optional<at::PhiloxCudaState> random_state;

  Stack Run() const {
    const c10::impl::ExcludeDispatchKeyGuard below_autograd(
        c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset |
        c10::python_ks);
    std::optional<BorrowedGenerator> generator;
    if (random_state) generator.emplace(*random_state);
    Stack stack = arguments;
    op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
    return stack;
  }
};

// Runs the call and copies each result tensor to its address in `addresses`, unless that is null.
void Replay(const HostCall& call, const std::vector<void*>& addresses) {
  auto next = addresses.begin();
  for (const c10::IValue& result : call.Run()) {
    MapTensors(result, [&](const at::Tensor& tensor) {
      if (void* address = *next++) std::memcpy(address, tensor.const_data_ptr(), SpanBytes(tensor));
      return tensor;
    });
  }
}

std::optional<c10::Device> DeviceOf(const Stack& arguments) {
  std::optional<c10::Device> device;
  for (const c10::IValue& argument : arguments) {
    if (argument.isDevice() && argument.toDevice().is_cuda()) return argument.toDevice();
    MapTensors(argument, [&](const at::Tensor& tensor) {
      if (!device && tensor.is_cuda()) device = tensor.device();
      return tensor;
    });
  }
  return device;
}

// One call of an operator on CUDA tensors.
class DeviceCall {
 public:
  DeviceCall(const c10::OperatorHandle& op, Stack arguments)
      : arguments_(std::move(arguments)), device_guard_(DeviceOf(arguments_)), host_{op} {}

  Stack Run() {
    if (host_.op.hasTag(at::Tag::nondeterministic_seeded)) host_.random_state = DrawRandomState();
    ViewArguments();
    const bool is_capturing =
        c10::cuda::currentStreamCaptureStatusMayInitCtx() != c10::cuda::CaptureStatus::None;
    for (const Operand& operand : operands_) {
      if (is_capturing && operand.is_written) Save(operand.device);
    }
    Stack results = host_.Run();
    for (const Operand& operand : operands_) {
      if (operand.is_written) AdoptResize(operand);
      bytes_ += std::min<size_t>(operand.device.nbytes(), SpanBytes(operand.device));
    }
    for (c10::IValue& result : results) {
      result = MapTensors(result, [&](const at::Tensor& tensor) { return ToDevice(tensor); });
    }
    std::function<void()> replay;
    if (is_capturing) {
      // An `out` argument may have moved.
      ViewArguments();
      replay = [call = host_, addresses = result_addresses_] { Replay(call, addresses); };
    }
    C10_CUDA_CHECK(Launch(stream_, KernelLength(bytes_), std::move(replay), issued_));
    return results;
  }

 private:
  struct Operand {
    at::Tensor device;
    at::Tensor host;
    bool is_written;
  };

  at::PhiloxCudaState DrawRandomState() const {
    at::Generator generator = at::cuda::detail::getDefaultCUDAGenerator();
    for (const c10::IValue& argument : arguments_) {
      if (argument.isGenerator()) generator = argument.toGenerator();
    }
    const std::lock_guard lock(generator.mutex());
    return at::check_generator<at::CUDAGeneratorImpl>(generator)->philox_cuda_state(4);
  }

  void ViewArguments() {
    operands_.clear();
    host_.arguments.clear();
    for (size_t i = 0; i < arguments_.size(); ++i) {
      host_.arguments.push_back(View(arguments_[i], host_.op.schema().arguments()[i]));
    }
  }

  c10::IValue View(const c10::IValue& argument, const c10::Argument& declared) {
    if (argument.isDevice()) return c10::Device(at::kCPU);
    if (argument.isGenerator()) return {};
    // Batch normalization updates its running statistics, although its schema does not say so.
    const bool is_written =
        (declared.alias_info() != nullptr && declared.alias_info()->isWrite()) ||
        declared.name().starts_with("running_");
    return MapTensors(argument, [&](const at::Tensor& tensor) {
      if (!tensor.is_cuda()) return tensor;
      return operands_.emplace_back(Operand{tensor, HostView(tensor), is_written}).host;
    });
  }

  void Save(const at::Tensor& tensor) const {
    SaveIfCapturing(stream_, tensor.data_ptr(), SpanBytes(tensor));
  }

  void Upload(const at::Tensor& host, const at::Tensor& device) const {
    if (host.numel() == 0 || host.const_data_ptr() == device.const_data_ptr()) return;
    Save(device);
    std::memcpy(device.data_ptr(), host.const_data_ptr(), SpanBytes(host));
  }

  // The CPU kernel may have given an `out` argument another shape, and memory of its own.
  void AdoptResize(const Operand& operand) const {
    const auto& [device, host, is_written] = operand;
    if (host.sizes() == device.sizes() && host.strides() == device.strides()) return;
    const c10::impl::ExcludeDispatchKeyGuard below_autograd(
        c10::autograd_dispatch_keyset_with_ADInplaceOrView);
    device.resize_(static_cast<int64_t>(SpanBytes(host) / host.itemsize()));
    device.unsafeGetTensorImpl()->set_sizes_and_strides(host.sizes(), host.strides());
    Upload(host, device);
  }

  at::Tensor ToDevice(const at::Tensor& result) {
    void*& address = result_addresses_.emplace_back(nullptr);
    for (const Operand& operand : operands_) {
      if (operand.host.is_same(result)) return operand.device;
    }
    for (const c10::IValue& argument : arguments_) {
      if (argument.isTensor() && argument.toTensor().is_same(result)) return result;
    }
    at::Tensor device = at::detail::empty_strided_cuda(result.sizes(), result.strides(),
                                                       result.scalar_type(), stream_.device());
    Upload(result, device);
    address = device.data_ptr();
    bytes_ += device.nbytes();
    return device;
  }

  // The kernel's time starts here, so that the host computes its values during that time.
  const Time issued_ = Clock::now();
  const Stack arguments_;
  const c10::cuda::OptionalCUDAGuard device_guard_;
  const c10::cuda::CUDAStream stream_ = c10::cuda::getCurrentCUDAStream();
  HostCall host_;
  std::vector<Operand> operands_;
  std::vector<void*> result_addresses_;
  uint64_t bytes_ = 0;
};

}  // namespace

void Emulate(const c10::OperatorHandle& op, Stack* stack) {
  DeviceCall call(op, torch::jit::pop(*stack, op.schema().arguments().size()));
  for (c10::IValue& result : call.Run()) stack->push_back(std::move(result));
}

}  // namespace simulator
