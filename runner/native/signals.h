// Prints the native runner's stack when it crashes or hangs.

#ifndef TANDEM_RUNNER_NATIVE_SIGNALS_H_
#define TANDEM_RUNNER_NATIVE_SIGNALS_H_

namespace tandem::native {

// Installs handlers that print the stack on a crash, and on the SIGUSR1 that follows a timeout.
void InstallFaultHandlers();

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_SIGNALS_H_
