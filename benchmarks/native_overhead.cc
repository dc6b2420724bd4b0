// Measures what the native runner adds to a call: its reported time for tiny operators, against
// bare C++ loops of the same operators, in turns. Fails if it adds a microsecond.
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
#include <string>
#include <vector>

#include "runner/native/device.h"
#include "runner/native/program.h"
#include "runner/native/timing.h"

namespace tandem::native {
namespace {

constexpr int kRounds = 501;
constexpr double kMostNanoseconds = 1000;

class Nothing : public Program {
 public:
  std::vector<Output> Evaluate() override { return {}; }
  void Call() override {}
};

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Prints a row for each way of timing, and returns the most nanoseconds added.
template <typename Function>
double Compare(const char* name, Program& program, Inputs& inputs, const Function& bare_call) {
  Timer timer(c10::kCPU, /*cold_cache=*/false);
  double most = 0;
  // Up to 200 calls are timed one by one.
  for (const uint32_t calls : {200, 1000}) {
    std::vector<double> bare, added;
    for (int round = 0; round < kRounds; ++round) {
      const double start = Now();
      for (uint32_t i = 0; i < calls; ++i) bare_call();
      const double bare_seconds = Now() - start;
      const double reported = timer.Sample(program, inputs, calls)["seconds"];
      bare.push_back(bare_seconds / calls * 1e9);
      added.push_back((reported - bare_seconds) / calls * 1e9);
    }
    std::printf("%-12s %6u %9.0f %9.0f\n", name, calls, Median(bare), Median(added));
    most = std::max(most, Median(added));
  }
  return most;
}

int Run() {
  const c10::NoGradGuard no_grad;
  OpenDevice({{"device", "cpu"}, {"threads", 1}, {"switches", Json::object()}});
  const at::Tensor x = at::ones({2, 2});
  Inputs inputs({{"(inputs)[0]", x}});
  const Json tensor = {{"tensor", "(inputs)[0]"}};

  std::printf("%-12s %6s %9s %9s\n", "operator", "calls", "bare ns", "added ns");
  Nothing nothing;
  double most = Compare("(none)", nothing, inputs, [] {});
  const auto compare = [&](const std::string& name, const char* overload, const Json& arguments,
                           const auto& bare_call) {
    const auto program = LoadOperatorProgram(
        {{"operator", "aten::" + name}, {"overload", overload}, {"arguments", arguments}}, inputs);
    most = std::max(most, Compare(name.c_str(), *program, inputs, bare_call));
  };
  compare("add", "Tensor", Json::array({tensor, tensor}), [&] { at::add(x, x); });
  compare("addmm", "", Json::array({tensor, tensor, tensor}), [&] { at::addmm(x, x, x); });
  compare("sum", "dim_IntList", Json::array({tensor, {1}}), [&] { at::sum(x, {1}); });
  compare("cat", "", Json::array({Json::array({tensor, tensor})}), [&] { at::cat({x, x}); });
  compare("layer_norm", "", Json::array({tensor, {2}}), [&] { at::layer_norm(x, {2}); });
  std::printf("at most %.0f ns added; the limit is %.0f\n", most, kMostNanoseconds);
  return most < kMostNanoseconds ? 0 : 1;
}

}  // namespace
}  // namespace tandem::native

int main() { return tandem::native::Run(); }
