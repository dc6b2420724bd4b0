#include "runner/native/inputs.h"

#include <caffe2/serialize/inline_container.h>
#include <torch/csrc/jit/serialization/import_read.h>

#include <algorithm>
#include <optional>
#include <set>

#include "runner/native/failure.h"

namespace tandem::native {
namespace {

constexpr double kVariedScale = 0.75;

at::ScalarType StoredAs(const std::string& dtype) {
  if (dtype == "bfloat16") return at::kBFloat16;
  return dtype == "float16" ? at::kHalf : at::kFloat;
}

c10::IValue Unpickle(const std::string& path) {
  try {
    caffe2::serialize::PyTorchStreamReader reader(path);
    return torch::jit::readArchiveAndTensors("data", "", "", std::nullopt, std::nullopt,
                                             c10::Device(c10::kCPU), reader);
  } catch (const std::exception& error) {
    throw Failure("cannot read the inputs in " + path, error);
  }
}

at::Tensor Reversed(const at::Tensor& tensor) {
  return Dense(tensor).view(-1).flip(0).view(tensor.sizes());
}

bool IsAscending(const at::Tensor& tensor) {
  const at::Tensor flat = tensor.flatten().to(at::kLong);
  return flat.slice(0, 1).ge(flat.slice(0, 0, -1)).all().item<bool>();
}

}  // namespace

NamedTensors ReadFixture(const std::string& path, const std::string& dtype, c10::Device device) {
  NamedTensors named;
  const c10::impl::GenericDict stored = Unpickle(path).toGenericDict();
  for (const auto& entry : stored) {
    at::Tensor tensor = entry.value().toTensor();
    if (tensor.scalar_type() == at::kFloat) tensor = tensor.to(StoredAs(dtype));
    named.emplace_back(entry.key().toStringRef(), tensor.to(device));
  }
  return named;
}

Inputs::Inputs(NamedTensors named) : named_(std::move(named)) {
  for (const auto& [name, tensor] : named_) {
    if (!name.starts_with("(inputs)")) continue;
    tensors_.push_back(tensor);
    untouched_.emplace_back(tensor);
  }
}

const at::Tensor& Inputs::Find(const std::string& name) const {
  const auto found = std::ranges::find(named_, name, &NamedTensors::value_type::first);
  if (found == named_.end()) throw Failure(kInfra, "the fixture has no tensor " + name);
  return found->second;
}

uint64_t Inputs::Bytes() const {
  uint64_t bytes = 0;
  std::set<const void*> counted;
  for (const auto& [name, tensor] : named_) {
    if (counted.insert(tensor.storage().data()).second) bytes += tensor.storage().nbytes();
  }
  return bytes;
}

void Inputs::Vary() {
  // All are worked out before any is written, as inputs may share memory.
  std::vector<std::pair<at::Tensor, at::Tensor>> changes;
  for (const at::Tensor& tensor : tensors_) {
    if (tensor.is_floating_point() || tensor.is_complex()) {
      changes.emplace_back(tensor, Reversed(tensor).mul(kVariedScale));
    } else if (!IsAscending(tensor)) {
      // Ascending integers may be offsets or positions, which are valid only in that order.
      changes.emplace_back(tensor, Reversed(tensor));
    }
  }
  if (changes.empty()) {
    for (const at::Tensor& tensor : tensors_) changes.emplace_back(tensor, Reversed(tensor));
  }
  for (const auto& [tensor, values] : changes) Overwrite(tensor, values);
}

void Inputs::Restore() {
  RestoreMutated();
  for (Snapshot& snapshot : untouched_) snapshot.RestoreIfChanged();
}

void Inputs::NoteMutations(bool compare_values) {
  std::erase_if(untouched_, [&](const Snapshot& snapshot) {
    const bool changed = snapshot.WasWritten() || (compare_values && snapshot.Differs());
    if (changed) mutated_.push_back(snapshot);
    return changed;
  });
}

void Inputs::RestoreMutated() {
  for (Snapshot& snapshot : mutated_) snapshot.Restore();
}

}  // namespace tandem::native
