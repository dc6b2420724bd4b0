#ifndef TANDEM_RUNNER_NATIVE_SIGNALS_H_
#define TANDEM_RUNNER_NATIVE_SIGNALS_H_

namespace tandem::native {

// Has the stack written to standard error on a crash, and on the SIGUSR1 that follows a timeout.
void ReportFaults();

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_SIGNALS_H_
