// Names the JSON type that the native runner uses.

#ifndef TANDEM_RUNNER_NATIVE_JSON_H_
#define TANDEM_RUNNER_NATIVE_JSON_H_

#include <nlohmann/json.hpp>

namespace tandem::native {

using Json = nlohmann::json;

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_JSON_H_
