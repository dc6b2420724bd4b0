// Converts JSON arguments to the types that a schema declares. docs/native.md has the format.
#ifndef TANDEM_RUNNER_NATIVE_ARGUMENTS_H_
#define TANDEM_RUNNER_NATIVE_ARGUMENTS_H_

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <vector>

#include "runner/native/inputs.h"
#include "runner/native/json.h"

namespace tandem::native {

// Returns `stack` followed by the call's `arguments` and `keywords` and the schema's defaults. For
// a method, `stack` holds `self`.
std::vector<c10::IValue> BindArguments(const c10::FunctionSchema& schema, const Json& call,
                                       const Inputs& inputs, std::vector<c10::IValue> stack = {});

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_ARGUMENTS_H_
