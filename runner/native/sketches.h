// Reduces a large output to one value for each block of its elements, as sketches.py does.
#ifndef TANDEM_RUNNER_NATIVE_SKETCHES_H_
#define TANDEM_RUNNER_NATIVE_SKETCHES_H_

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <ostream>
#include <string>

namespace tandem::native {

int64_t CountNumbers(const at::Tensor& tensor);

// Returns the job's block size. The first subject chooses it, from its own count of `numbers`.
int64_t JobBlockSize(const std::string& outputs_file, uint64_t max_bytes, int64_t numbers);

class Sketcher {
 public:
  // `sample_key` is set if the check repeats a timed call, and is that call's sampling key.
  Sketcher(int64_t block_size, std::optional<uint64_t> sample_key)
      : block_size_(block_size), sample_key_(sample_key) {}

  bool AppliesTo(const at::Tensor& tensor) const { return BlockFor(tensor) > 1; }
  // Writes the tensor's sketch, and returns the number of blocks.
  int64_t Write(std::ostream& file, const at::Tensor& tensor);

 private:
  int64_t BlockFor(const at::Tensor& tensor) const;

  int64_t block_size_;
  std::optional<uint64_t> sample_key_;
  // These random tables are made for the first sketch, and kept on the last tensor's device.
  at::Tensor signs_;
  at::Tensor multipliers_;
};

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_SKETCHES_H_
