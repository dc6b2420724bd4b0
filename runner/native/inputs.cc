#include "runner/native/inputs.h"

#include <ATen/ops/arange.h>

#include <algorithm>
#include <set>

#include "runner/native/failure.h"

namespace tandem::native {
namespace {

constexpr double kVariedScale = 0.75;

at::Tensor Reversed(const at::Tensor& tensor) {
  return Dense(tensor).view(-1).flip(0).view(tensor.sizes());
}

bool IsAscending(const at::Tensor& tensor) {
  const at::Tensor flat = tensor.flatten().to(at::kLong);
  return flat.slice(0, 1).ge(flat.slice(0, 0, -1)).all().item<bool>();
}

}  // namespace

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
  // Compute all new values before writing any, because inputs may share memory.
  std::vector<std::pair<at::Tensor, at::Tensor>> changes;
  for (const at::Tensor& whole : tensors_) {
    const at::Tensor tensor = Unexpanded(whole);
    if (tensor.is_floating_point() || tensor.is_complex()) {
      changes.emplace_back(tensor, Reversed(tensor).mul(kVariedScale));
    } else if (!IsAscending(tensor)) {
      // Ascending integers may be offsets or positions, which are valid only in that order.
      changes.emplace_back(tensor, Reversed(tensor));
    }
  }
  if (changes.empty()) {
    for (const at::Tensor& tensor : tensors_)
      changes.emplace_back(tensor, Reversed(Unexpanded(tensor)));
  }
  for (const auto& [tensor, values] : changes) Overwrite(tensor, values);
}

void Inputs::MixSigns(const std::vector<size_t>& places) {
  for (const size_t place : places) {
    const at::Tensor tensor = Unexpanded(tensors_.at(place));
    const at::Tensor odd = at::arange(tensor.numel(), tensor.device()).remainder(2);
    tensor.mul_(odd.mul(-2).add(1).view(tensor.sizes()));
  }
}

void Inputs::Restore() {
  RestoreMutated();
  for (Snapshot& snapshot : untouched_) snapshot.RestoreIfChanged();
}

void Inputs::NoteMutations() {
  std::erase_if(untouched_, [&](const Snapshot& snapshot) {
    const bool changed = snapshot.WasWritten() || snapshot.Differs();
    if (changed) mutated_.push_back(snapshot);
    return changed;
  });
}

void Inputs::RestoreMutated() {
  for (Snapshot& snapshot : mutated_) snapshot.Restore();
}

}  // namespace tandem::native
