// Operators that common layers use on CUDA and that have no CPU kernel, written with other
// operators.

#ifndef TANDEM_TESTS_GPU_SIMULATOR_COMPOSITES_H_
#define TANDEM_TESTS_GPU_SIMULATOR_COMPOSITES_H_

#include <ATen/core/Tensor.h>

namespace simulator {

inline std::vector<at::Tensor> SplitGates(const at::Tensor& gates,
                                          const std::optional<at::Tensor>& bias, int count) {
  return (bias && bias->defined() ? gates.add(*bias) : gates).chunk(count, /*dim=*/1);
}

// A cell's last result is a workspace for the fused backward kernel, which is not used here.
inline std::tuple<at::Tensor, at::Tensor, at::Tensor> LstmCell(
    const at::Tensor& input_gates, const at::Tensor& hidden_gates, const at::Tensor& cell,
    const std::optional<at::Tensor>& input_bias, const std::optional<at::Tensor>& hidden_bias) {
  const std::vector<at::Tensor> input = SplitGates(input_gates, input_bias, 4);
  const std::vector<at::Tensor> hidden = SplitGates(hidden_gates, hidden_bias, 4);
  const auto gate = [&](int index) { return input[index].add(hidden[index]); };
  const at::Tensor next = gate(1).sigmoid().mul(cell).add(gate(0).sigmoid().mul(gate(2).tanh()));
  return {gate(3).sigmoid().mul(next.tanh()), next, at::Tensor()};
}

inline std::tuple<at::Tensor, at::Tensor> GruCell(const at::Tensor& input_gates,
                                                  const at::Tensor& hidden_gates,
                                                  const at::Tensor& state,
                                                  const std::optional<at::Tensor>& input_bias,
                                                  const std::optional<at::Tensor>& hidden_bias) {
  const std::vector<at::Tensor> input = SplitGates(input_gates, input_bias, 3);
  const std::vector<at::Tensor> hidden = SplitGates(hidden_gates, hidden_bias, 3);
  const at::Tensor reset = input[0].add(hidden[0]).sigmoid();
  const at::Tensor update = input[1].add(hidden[1]).sigmoid();
  const at::Tensor proposal = input[2].add(reset.mul(hidden[2])).tanh();
  return {state.sub(proposal).mul(update).add(proposal), at::Tensor()};
}

inline std::tuple<at::Tensor, at::Tensor> RmsNormBackward(const at::Tensor& output_gradient,
                                                          const at::Tensor& input,
                                                          at::IntArrayRef shape,
                                                          const at::Tensor& inverse_rms,
                                                          const std::optional<at::Tensor>& weight,
                                                          std::array<bool, 2> is_wanted) {
  std::vector<int64_t> dimensions;
  for (int64_t i = 1; i <= std::ssize(shape); ++i) dimensions.push_back(-i);
  const at::Tensor normalized = input.mul(inverse_rms);
  at::Tensor gradient = output_gradient.to(normalized.scalar_type());
  at::Tensor weight_gradient;
  if (weight && weight->defined()) {
    if (is_wanted[1]) {
      weight_gradient = gradient.mul(normalized).sum_to_size(shape).to(weight->scalar_type());
    }
    gradient = gradient.mul(*weight);
  }
  const at::Tensor projection = gradient.mul(normalized).mean(dimensions, /*keepdim=*/true);
  return {gradient.sub(normalized.mul(projection)).mul(inverse_rms).to(input.scalar_type()),
          weight_gradient};
}

}  // namespace simulator

#endif  // TANDEM_TESTS_GPU_SIMULATOR_COMPOSITES_H_
