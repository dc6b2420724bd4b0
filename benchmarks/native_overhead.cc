// Measures the native runner's overhead per call, by comparing its times for tiny operators with
// bare C++ loops of the same operators. Fails if the overhead reaches a microsecond.
//
//   cmake --build build --target native_overhead && build/bin/native_overhead

#include <ATen/ops/add.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/sum.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

#include "runner/native/device.h"
#include "runner/native/new_inputs.h"
#include "runner/native/program.h"
#include "runner/native/summaries.h"
#include "runner/native/timing.h"

namespace tandem::native {
namespace {

constexpr int kRounds = 501;
constexpr double kMaxNanoseconds = 1000;

class EmptyProgram : public Program {
 public:
  void Call() override {}
  std::vector<Output> Outputs() const override { return {}; }
  void Release() override {}
};

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Prints a row, and returns the nanoseconds added. Between its calls the runner writes new inputs
// and samples the outputs, as it does in a job.
template <typename Function>
double Compare(const char* name, Program& program, const Inputs& inputs,
               const Function& bare_call) {
  constexpr uint32_t kCalls = 200;
  Timer timer(c10::kCPU, /*cold_cache=*/false);
  NewInputs new_inputs(inputs.tensors());
  const auto before = [&](uint32_t call) { new_inputs.Write(1, call); };
  const auto after = [&](uint32_t call) { Summarize(program.Outputs(), call); };
  std::vector<double> bare, added;
  for (int round = 0; round < kRounds; ++round) {
    const double start = Now();
    for (uint32_t i = 0; i < kCalls; ++i) bare_call();
    const double bare_seconds = Now() - start;
    const std::vector<double> reported =
        timer.Sample(program, {{"calls", kCalls}}, before, after)["durations"];
    bare.push_back(bare_seconds / kCalls * 1e9);
    added.push_back((std::reduce(reported.begin(), reported.end()) - bare_seconds) / kCalls * 1e9);
  }
  std::printf("%-12s %9.0f %9.0f\n", name, Median(bare), Median(added));
  return Median(added);
}

int Run() {
  const c10::NoGradGuard no_grad;
  OpenDevice({{"device", "cpu"}, {"threads", 1}, {"switches", Json::object()}});
  const at::Tensor x = at::ones({2, 2});
  const Inputs inputs({{"(inputs)[0]", x}});
  const Json tensor = {{"tensor", "(inputs)[0]"}};

  std::printf("%-12s %9s %9s\n", "operator", "bare ns", "added ns");
  EmptyProgram nothing;
  double max_added = Compare("(none)", nothing, inputs, [] {});
  const auto compare = [&](const std::string& name, const char* overload, const Json& arguments,
                           const auto& bare_call) {
    const auto program = LoadOperatorProgram(
        {{"operator", "aten::" + name}, {"overload", overload}, {"arguments", arguments}}, inputs);
    max_added = std::max(max_added, Compare(name.c_str(), *program, inputs, bare_call));
  };
  compare("add", "Tensor", Json::array({tensor, tensor}), [&] { at::add(x, x); });
  compare("addmm", "", Json::array({tensor, tensor, tensor}), [&] { at::addmm(x, x, x); });
  compare("sum", "dim_IntList", Json::array({tensor, {1}}), [&] { at::sum(x, {1}); });
  compare("cat", "", Json::array({Json::array({tensor, tensor})}), [&] { at::cat({x, x}); });
  compare("layer_norm", "", Json::array({tensor, {2}}), [&] { at::layer_norm(x, {2}); });
  std::printf("at most %.0f ns added; the limit is %.0f\n", max_added, kMaxNanoseconds);
  return max_added < kMaxNanoseconds ? 0 : 1;
}

}  // namespace
}  // namespace tandem::native

int main() { return tandem::native::Run(); }
