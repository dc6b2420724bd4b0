#include "runner/native/new_inputs.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/index_select.h>
#include <ATen/ops/mul.h>
#include <c10/util/accumulate.h>

#include "runner/native/snapshot.h"

namespace tandem::native {
namespace {

// new_inputs.py has the same constants, and explains them.
constexpr int64_t kPeriod = 1 << 16;
constexpr int64_t kOffsetStep = 40503;
constexpr int64_t kChunk = 1 << 13;
constexpr int64_t kMinWindow = 64;
constexpr int64_t kMaxCoordinateRow = 8;

// Returns the number of leading columns to keep fixed: any padding, and each row's first token.
int64_t Margin(const at::Tensor& rows) {
  const auto run =
      rows.eq(rows.narrow(-1, 0, 1)).to(at::kLong).cumprod(-1).sum(-1).max().item<int64_t>();
  return run == 1 ? run : run + 1;
}

float Factor(int64_t place, int64_t seed) {
  return 0.5F + static_cast<float>(Hashed(place, seed) >> 9U) / (1U << 24U);
}

void FillFactors(const at::Tensor& factors, int64_t seed) {
  const at::Tensor chunk = at::empty({kChunk}, at::kFloat);
  auto* values = chunk.data_ptr<float>();
  for (int64_t start = 0; start < kPeriod; start += kChunk) {
    for (int64_t i = 0; i < kChunk; ++i) values[i] = Factor(start + i, seed);
    factors.narrow(1, start, kChunk).copy_(chunk);
  }
}

}  // namespace

uint32_t Hashed(int64_t place, int64_t seed) {
  auto state = static_cast<uint64_t>(place + (seed + 1) * int64_t{0x9E3779B1});
  for (int round = 0; round < 2; ++round) {
    state = ((state ^ (state >> 16U)) & 0xFFFFFFFFU) * 0x45D9F3BU & 0xFFFFFFFFU;
  }
  return static_cast<uint32_t>(state);
}

NewInputs::NewInputs(const std::vector<at::Tensor>& tensors) {
  for (const at::Tensor& tensor : tensors) {
    Input& input = inputs_.emplace_back();
    input.target = Unexpanded(tensor);
    input.is_permuted = !tensor.is_floating_point() && !tensor.is_complex();
    std::vector<int64_t> sizes = input.target.sizes().vec();
    if (sizes.size() > 1 && sizes.back() <= kMaxCoordinateRow) sizes.back() = 1;
    c10::IntArrayRef window = sizes;
    if (input.is_permuted) {
      input.target = input.target.slice(-1, Margin(input.target),
                                        input.target.size(-1) - Margin(input.target.flip(-1)));
      window = input.target.sizes().slice(input.target.dim() - 1);
    }
    while (c10::multiply_integers(window.slice(1)) >= kMinWindow) window = window.slice(1);
    const int64_t elements = c10::multiply_integers(window);
    input.original = input.target.clone();
    input.factors = at::empty(
        {(elements + kPeriod - 1) / kPeriod + 1, kPeriod},
        tensor.options().dtype(tensor.is_floating_point() ? tensor.scalar_type() : at::kFloat));
    input.window = input.factors.view(-1).narrow(0, 0, elements).view(window);
  }
}

NewInputs::~NewInputs() {
  for (const Input& input : inputs_) input.target.copy_(input.original);
}

void NewInputs::Write(int64_t seed, int64_t index) {
  if (seed != seed_) {
    seed_ = seed;
    for (const Input& input : inputs_) FillFactors(input.factors, seed++);
  }
  for (Input& input : inputs_) {
    const at::Tensor factors = input.factors.as_strided(
        input.window.sizes(), input.window.strides(), index * kOffsetStep % kPeriod);
    if (input.is_permuted) {
      input.target.copy_(at::index_select(input.original, -1, factors.argsort(/*stable=*/true)));
    } else {
      at::mul_out(input.target, input.original, factors);
    }
  }
}

}  // namespace tandem::native
