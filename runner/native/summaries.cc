#include "runner/native/summaries.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/view_as_real.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <utility>

namespace tandem::native {
namespace {

constexpr size_t kMostTensors = 4;
constexpr uint64_t kElements = 16;

Json AsJson(double value) {
  if (std::isfinite(value)) return value;
  if (std::isnan(value)) return "NaN";
  return value > 0 ? "Infinity" : "-Infinity";
}

Json SampleOf(const std::string& name, at::Tensor tensor, uint64_t hashed) {
  if (tensor.is_complex()) tensor = at::view_as_real(tensor.resolve_conj());
  if (c10::isBarebonesUnsignedType(tensor.scalar_type())) tensor = tensor.to(at::kDouble);
  const auto count = static_cast<uint64_t>(tensor.numel());
  if (count > kElements) {
    const at::Tensor places = at::empty({kElements}, at::kLong);
    const uint64_t step = count / kElements;
    for (uint64_t i = 0; i < kElements; ++i) {
      places.data_ptr<int64_t>()[i] =
          static_cast<int64_t>((hashed % count + i * step + (hashed >> i) % step) % count);
    }
    tensor = tensor.take(places.to(tensor.device()));
  }
  tensor = tensor.to(at::kCPU, at::kDouble).contiguous();
  Json values = Json::array();
  for (const double value : std::span(tensor.const_data_ptr<double>(), tensor.numel())) {
    values.push_back(AsJson(value));
  }
  return {{"name", name}, {"elements", count}, {"values", std::move(values)}};
}

}  // namespace

Json Summarize(const std::vector<Output>& outputs, uint64_t key) {
  const uint64_t hashed = key * 0x9E3779B97F4A7C15U >> 16U;
  std::vector<std::pair<std::string, at::Tensor>> tensors;
  for (const Output& leaf : LeavesOf(outputs)) {
    if (std::optional<at::Tensor> tensor = AsTensor(leaf.value)) {
      tensors.emplace_back(leaf.name, *std::move(tensor));
    }
  }
  const size_t first = tensors.size() > kMostTensors ? hashed : 0;
  Json samples = Json::array();
  for (size_t i = 0; i < std::min(tensors.size(), kMostTensors); ++i) {
    const auto& [name, tensor] = tensors[(first + i) % tensors.size()];
    samples.push_back(SampleOf(name, tensor, hashed));
  }
  return {{"outputs", std::move(samples)}};
}

}  // namespace tandem::native
