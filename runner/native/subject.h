// Answers the worker's requests for one side of one job, in the place of a Python subject.
#ifndef TANDEM_RUNNER_NATIVE_SUBJECT_H_
#define TANDEM_RUNNER_NATIVE_SUBJECT_H_

#include <string>

namespace tandem::native {

// Answers the manifest's pending `prepare`, and then every request until the socket closes.
void Serve(int descriptor, const std::string& manifest_file);

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_SUBJECT_H_
