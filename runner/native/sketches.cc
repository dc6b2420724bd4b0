#include "runner/native/sketches.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/view_as_real.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <vector>

#include "runner/native/new_inputs.h"
#include "runner/native/snapshot.h"
#include "runner/native/summaries.h"

namespace tandem::native {
namespace {

// sketches.py has the same constants, and explains them.
constexpr uint64_t kBytesPerValue = 4;
constexpr int64_t kMinValues = 1024;
constexpr int64_t kSketchChunk = 1 << 20;
constexpr double kNegativeMask = -9900;
constexpr double kPositiveMask = 9.9e8;
constexpr double kMaxMask = 1e30;

struct Sketch {
  uint64_t infinities = 0;
  at::Tensor sums;
  // This tensor is undefined if there are no masks.
  at::Tensor mask_sums;
};

at::Tensor HashTable(int64_t seed) {
  at::Tensor table = at::empty({kSketchChunk}, at::kLong);
  auto* values = table.data_ptr<int64_t>();
  for (int64_t place = 0; place < kSketchChunk; ++place) values[place] = Hashed(place, seed);
  return table;
}

at::Tensor AsNumbers(const at::Tensor& tensor) {
  if (tensor.is_complex()) return at::view_as_real(tensor.resolve_conj());
  if (tensor.scalar_type() == at::kUInt16) return tensor.view(at::kShort);
  if (tensor.scalar_type() == at::kUInt32) return tensor.view(at::kInt);
  return tensor.scalar_type() == at::kUInt64 ? tensor.view(at::kLong) : tensor;
}

at::Tensor RowMajor(const at::Tensor& tensor, int64_t start, int64_t count) {
  if (tensor.is_contiguous() || count == tensor.numel()) {
    return tensor.reshape(-1).narrow(0, start, count);
  }
  return tensor.take(at::arange(start, start + count, tensor.options().dtype(at::kLong)));
}

at::Tensor ShapedLike(const at::Tensor& rows, const at::Tensor& table) {
  return table.narrow(0, 0, rows.numel()).view(rows.sizes());
}

// Moves masks and infinities from `rows` to `sketch`. `rows` has one row per block, from `first`.
void TakeMasks(const at::Tensor& rows, int64_t first, const at::Tensor& signs,
               const at::Tensor& multipliers, Sketch& sketch) {
  const at::Tensor kinds = rows.isposinf().to(at::kLong).sub_(rows.isneginf().to(at::kLong));
  const auto digest = kinds.mul_(multipliers).sum().item<int64_t>();
  sketch.infinities += static_cast<uint64_t>(2 * first + 1) * static_cast<uint64_t>(digest);
  rows.masked_fill_(rows.isinf(), 0).clamp_(-kMaxMask, kMaxMask);
  const at::Tensor negative = rows.maximum(rows.neg().add_(kNegativeMask)).clamp_max_(0);
  const at::Tensor ordinary =
      rows.minimum(rows.neg().add_(kPositiveMask)).clamp_min_(0).add_(negative);
  const at::Tensor masks = rows.sub(ordinary);
  rows.copy_(ordinary);
  if (!sketch.mask_sums.defined()) sketch.mask_sums = at::zeros_like(sketch.sums);
  sketch.mask_sums.narrow(0, first, rows.size(0))
      .copy_(masks.abs().mul_(1.5).add_(masks.mul(signs).mul_(0.5)).sum(1));
}

Sketch MakeSketch(const at::Tensor& numbers, int64_t block, const at::Tensor& signs,
                  const at::Tensor& multipliers) {
  const bool floating = numbers.is_floating_point();
  const at::TensorOptions options = numbers.options().dtype(
      floating ? c10::promoteTypes(numbers.scalar_type(), at::kFloat) : at::kLong);
  Sketch sketch{.sums = at::empty({(numbers.numel() + block - 1) / block}, options)};
  const int64_t step = kSketchChunk - kSketchChunk % block;
  for (int64_t start = 0; start < numbers.numel(); start += step) {
    const int64_t count = std::min(step, numbers.numel() - start);
    const at::Tensor rows = at::zeros({(count + block - 1) / block, block}, options);
    rows.view(-1).narrow(0, 0, count).copy_(RowMajor(numbers, start, count));
    if (floating) {
      const auto [lowest, highest] = rows.aminmax();
      const bool ordinary =
          lowest.item<double>() > kNegativeMask / 2 && highest.item<double>() < kPositiveMask / 2;
      if (!ordinary) {
        TakeMasks(rows, start / block, ShapedLike(rows, signs), ShapedLike(rows, multipliers),
                  sketch);
      }
      rows.mul_(ShapedLike(rows, signs));
    } else {
      rows.mul_(ShapedLike(rows, multipliers)).bitwise_right_shift_(32);
    }
    sketch.sums.narrow(0, start / block, rows.size(0)).copy_(rows.sum(1));
  }
  const double root = std::sqrt(static_cast<double>(block));
  sketch.sums = floating ? sketch.sums.div_(root) : sketch.sums.cpu().to(at::kDouble).div_(0x1p32);
  if (sketch.mask_sums.defined()) sketch.mask_sums.div_(root);
  return sketch;
}

void WriteBytes(std::ostream& file, const void* data, size_t bytes) {
  file.write(static_cast<const char*>(data), static_cast<std::streamsize>(bytes));
}

}  // namespace

int64_t CountNumbers(const at::Tensor& tensor) {
  return tensor.numel() * (tensor.is_complex() ? 2 : 1);
}

int64_t JobBlockSize(const std::string& outputs_file, uint64_t max_bytes, int64_t numbers) {
  if (max_bytes == 0) return 1;
  const auto record = std::filesystem::path(outputs_file).replace_filename("block-size");
  int64_t block_size = 0;
  if (std::ifstream(record) >> block_size) return block_size;
  const uint64_t bytes = static_cast<uint64_t>(numbers) * kBytesPerValue;
  block_size = std::min(static_cast<int64_t>((bytes + max_bytes - 1) / max_bytes), kSketchChunk);
  std::ofstream(record) << block_size;
  return block_size;
}

int64_t Sketcher::BlockFor(const at::Tensor& tensor) const {
  return std::min(block_size_, CountNumbers(tensor) / kMinValues);
}

int64_t Sketcher::Write(std::ostream& file, const at::Tensor& tensor) {
  if (!signs_.defined()) {
    signs_ = HashTable(0).bitwise_right_shift_(31).to(at::kFloat).mul_(-2).add_(1);
    multipliers_ = HashTable(1).bitwise_left_shift_(32).bitwise_or_(HashTable(2)).bitwise_or_(1);
  }
  signs_ = signs_.to(tensor.device());
  multipliers_ = multipliers_.to(tensor.device());
  const Sketch sketch = MakeSketch(AsNumbers(tensor), BlockFor(tensor), signs_, multipliers_);

  const std::array<uint64_t, 2> header = {sketch.infinities, sketch.mask_sums.defined() ? 1U : 0U};
  const std::vector<double> samples =
      sample_key_ ? SampledElements(tensor, *sample_key_) : std::vector<double>(kSampledElements);
  WriteBytes(file, header.data(), sizeof(header));
  WriteBytes(file, samples.data(), samples.size() * sizeof(double));
  for (const at::Tensor& part : {sketch.sums, sketch.mask_sums}) {
    if (part.defined()) WriteBytes(file, Dense(part).const_data_ptr(), part.nbytes());
  }
  return sketch.sums.numel();
}

}  // namespace tandem::native
