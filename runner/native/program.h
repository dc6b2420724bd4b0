// Defines Program: a package, module or operator, bound to its inputs, to be checked and timed.
#ifndef TANDEM_RUNNER_NATIVE_PROGRAM_H_
#define TANDEM_RUNNER_NATIVE_PROGRAM_H_

#include <memory>
#include <vector>

#include "runner/native/inputs.h"
#include "runner/native/json.h"
#include "runner/native/outputs.h"

namespace tandem::native {

class Program {
 public:
  virtual ~Program() = default;

  // Restores any of the program's own state that calls have changed.
  virtual void Rewind() {}
  // Makes a call, and returns all outputs to check.
  virtual std::vector<Output> Evaluate() {
    Call();
    std::vector<Output> outputs = Outputs();
    Release();
    return outputs;
  }

  // Does the untimed work that Call needs. The next Evaluate undoes that work.
  virtual void PrepareCalls() {}
  // Frees the last call's outputs, as a user's loop would, and makes another call.
  virtual void Call() = 0;
  // Returns the last call's outputs.
  virtual std::vector<Output> Outputs() const = 0;
  virtual void Release() = 0;
};

// docs/native.md describes `call`.
std::unique_ptr<Program> LoadAotiProgram(const Json& call, const Inputs& inputs);
std::unique_ptr<Program> LoadJitProgram(const Json& call, const Inputs& inputs, c10::Device device);
std::unique_ptr<Program> LoadOperatorProgram(const Json& call, const Inputs& inputs);

// Throws unless the package accepts the inputs. Compiled code would silently read out of bounds.
void CheckAotiInputs(const Json& call, const Inputs& inputs);

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_PROGRAM_H_
