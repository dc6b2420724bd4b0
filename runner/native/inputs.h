// A call's tensors, on their device and in their dtype.
#ifndef TANDEM_RUNNER_NATIVE_INPUTS_H_
#define TANDEM_RUNNER_NATIVE_INPUTS_H_

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "runner/native/fixture.h"
#include "runner/native/snapshot.h"

namespace tandem::native {

class Inputs {
 public:
  // The inputs are the tensors whose names start with "(inputs)". Only Find sees the others.
  explicit Inputs(NamedTensors named);

  const at::Tensor& Find(const std::string& name) const;
  const std::vector<at::Tensor>& tensors() const { return tensors_; }
  uint64_t Bytes() const;

  // These give them the other values that variation.py does.
  void Vary();
  void MixSigns(const std::vector<size_t>& places);
  void Restore();

  // Learns which of them the model writes to.
  void NoteMutations();
  void RestoreMutated();
  bool HasMutated() const { return !mutated_.empty(); }

 private:
  NamedTensors named_;
  std::vector<at::Tensor> tensors_;
  // Each input is in one of these.
  std::vector<Snapshot> untouched_;
  std::vector<Snapshot> mutated_;
};

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_INPUTS_H_
