#include "runner/native/summaries.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/view_as_real.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "runner/native/sketches.h"

namespace tandem::native {
namespace {

constexpr size_t kMaxTensors = 4;

Json AsJson(double value) {
  if (std::isfinite(value)) return value;
  if (std::isnan(value)) return "NaN";
  return value > 0 ? "Infinity" : "-Infinity";
}

uint64_t HashOfKey(uint64_t key) { return key * 0x9E3779B97F4A7C15U >> 16U; }

Json SampleOf(const std::string& name, const at::Tensor& tensor, uint64_t key) {
  Json values = Json::array();
  for (const double value : SampledElements(tensor, key)) values.push_back(AsJson(value));
  return {{"name", name}, {"elements", CountNumbers(tensor)}, {"values", std::move(values)}};
}

}  // namespace

uint64_t KeyOf(const Json& draw, uint32_t later) {
  return draw.at("seed").get<uint64_t>() + (draw.value("index", 0U) + later) / 2;
}

std::vector<double> SampledElements(at::Tensor tensor, uint64_t key) {
  const uint64_t hashed = HashOfKey(key);
  if (tensor.is_complex()) tensor = at::view_as_real(tensor.resolve_conj());
  if (c10::isBarebonesUnsignedType(tensor.scalar_type())) tensor = tensor.to(at::kDouble);
  const auto count = static_cast<uint64_t>(tensor.numel());
  if (count > kSampledElements) {
    const at::Tensor places = at::empty({kSampledElements}, at::kLong);
    const uint64_t step = count / kSampledElements;
    for (uint64_t i = 0; i < kSampledElements; ++i) {
      places.data_ptr<int64_t>()[i] =
          static_cast<int64_t>((hashed % count + i * step + (hashed >> i) % step) % count);
    }
    tensor = tensor.take(places.to(tensor.device()));
  }
  tensor = tensor.to(at::kCPU, at::kDouble).contiguous();
  const std::span values(tensor.const_data_ptr<double>(), tensor.numel());
  return {values.begin(), values.end()};
}

Json Summarize(const std::vector<Output>& outputs, uint64_t key) {
  std::vector<std::pair<std::string, at::Tensor>> tensors;
  for (const Output& leaf : LeavesOf(outputs)) {
    if (std::optional<at::Tensor> tensor = AsTensor(leaf.value)) {
      tensors.emplace_back(leaf.name, *std::move(tensor));
    }
  }
  const size_t first = tensors.size() > kMaxTensors ? HashOfKey(key) : 0;
  Json samples = Json::array();
  for (size_t i = 0; i < std::min(tensors.size(), kMaxTensors); ++i) {
    const auto& [name, tensor] = tensors[(first + i) % tensors.size()];
    samples.push_back(SampleOf(name, tensor, key));
  }
  return {{"outputs", std::move(samples)}};
}

}  // namespace tandem::native
