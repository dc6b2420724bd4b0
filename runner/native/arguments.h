// Turns arguments from JSON into what a schema asks for. docs/native.md has the format.
#ifndef TANDEM_RUNNER_NATIVE_ARGUMENTS_H_
#define TANDEM_RUNNER_NATIVE_ARGUMENTS_H_

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <vector>

#include "runner/native/inputs.h"
#include "runner/native/json.h"

namespace tandem::native {

// Completes `stack`, which may hold a method's `self`, from the call's `arguments` and `keywords`
// and the schema's defaults.
std::vector<c10::IValue> BindArguments(const c10::FunctionSchema& schema, const Json& call,
                                       const Inputs& inputs, std::vector<c10::IValue> stack = {});

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_ARGUMENTS_H_
