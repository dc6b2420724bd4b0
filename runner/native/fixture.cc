#include "runner/native/fixture.h"

#include <ATen/ops/empty.h>
#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/serialization/import_read.h>
#include <torch/csrc/jit/serialization/storage_context.h>
#include <torch/csrc/jit/serialization/unpickler.h>

#include <map>
#include <memory>
#include <optional>

#include "runner/native/failure.h"

namespace tandem::native {
namespace {

at::ScalarType StoredAs(const std::string& dtype) {
  if (dtype == "bfloat16") return at::kBFloat16;
  return dtype == "float16" ? at::kHalf : at::kFloat;
}

c10::IValue Unpickle(const std::string& path) {
  try {
    caffe2::serialize::PyTorchStreamReader reader(path);
    // Without this context, each view of a storage would get its own copy of the storage.
    const auto storages = std::make_shared<torch::jit::DeserializationStorageContext>();
    return torch::jit::readArchiveAndTensors("data", "", "", std::nullopt, std::nullopt,
                                             c10::Device(c10::kCPU), reader,
                                             torch::jit::Unpickler::defaultTypeParser, storages);
  } catch (const std::exception& error) {
    throw Failure("cannot read the inputs in " + path, error);
  }
}

// Returns a one-dimensional view of the tensor's whole storage.
at::Tensor WholeStorage(const at::Tensor& tensor) {
  return at::empty({0}, tensor.options()).set_(tensor.storage());
}

}  // namespace

NamedTensors ReadFixture(const std::string& path, const std::string& dtype, c10::Device device,
                         const std::set<std::string>& keep_dtype) {
  NamedTensors named;
  std::map<std::pair<const void*, at::ScalarType>, at::Tensor> converted;
  const c10::impl::GenericDict stored = Unpickle(path).toGenericDict();
  for (const auto& entry : stored) {
    const std::string& name = entry.key().toStringRef();
    at::Tensor tensor = entry.value().toTensor();
    const bool is_cast = tensor.scalar_type() == at::kFloat && !keep_dtype.contains(name);
    const at::ScalarType type = is_cast ? StoredAs(dtype) : tensor.scalar_type();
    if (type != tensor.scalar_type() || device != tensor.device()) {
      at::Tensor& storage = converted[{tensor.storage().data(), type}];
      if (!storage.defined()) storage = WholeStorage(tensor).to(device, type);
      at::Tensor view = at::empty({0}, storage.options());
      view.set_(storage.storage(), tensor.storage_offset(), tensor.sizes(), tensor.strides());
      view._set_conj(tensor.is_conj());
      view._set_neg(tensor.is_neg());
      tensor = view;
    }
    named.emplace_back(name, tensor);
  }
  return named;
}

}  // namespace tandem::native
