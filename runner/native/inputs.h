// Holds a call's tensors, on the job's device and in the job's dtype.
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
  // Only tensors whose names start with "(inputs)" are inputs. Find returns the others too.
  explicit Inputs(NamedTensors named);

  const at::Tensor& Find(const std::string& name) const;
  const std::vector<at::Tensor>& tensors() const { return tensors_; }
  uint64_t Bytes() const;

  // These two change the input values exactly as variation.py does.
  void Vary();
  void MixSigns(const std::vector<size_t>& places);
  void Restore();

  // Learns which inputs the model writes to.
  void NoteMutations();
  void RestoreMutated();
  bool HasMutated() const { return !mutated_.empty(); }

 private:
  NamedTensors named_;
  std::vector<at::Tensor> tensors_;
  // Each input's snapshot is in one of these two lists.
  std::vector<Snapshot> untouched_;
  std::vector<Snapshot> mutated_;
};

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_INPUTS_H_
