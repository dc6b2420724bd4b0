// Tells ThreadSanitizer about absl::Mutex, which it cannot see inside the prebuilt Abseil.
//
// Each function here replaces Abseil's in the whole process, gRPC included, and calls the original.

#include <dlfcn.h>

#include "absl/synchronization/mutex.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" void __tsan_acquire(void* address);
extern "C" void __tsan_release(void* address);
// NOLINTEND(readability-identifier-naming)

namespace {

// Calls the next definition of the function that called it.
template <typename Result, auto kUniqueToCaller = [] {}, typename... Arguments>
[[gnu::noinline]] Result CallOriginal(Arguments... arguments) {
  static void* const original = [](void* caller) {
    Dl_info symbol;
    dladdr(caller, &symbol);
    return dlsym(RTLD_NEXT, symbol.dli_sname);
  }(__builtin_return_address(0));
  return reinterpret_cast<Result (*)(Arguments...)>(original)(arguments...);
}

}  // namespace

void absl::Mutex::lock() {
  CallOriginal<void>(this);
  __tsan_acquire(this);
}

bool absl::Mutex::try_lock() {
  const bool locked = CallOriginal<bool>(this);
  if (locked) __tsan_acquire(this);
  return locked;
}

void absl::Mutex::unlock() {
  __tsan_release(this);
  CallOriginal<void>(this);
}

void absl::Mutex::lock_shared() {
  CallOriginal<void>(this);
  __tsan_acquire(this);
}

void absl::Mutex::unlock_shared() {
  __tsan_release(this);
  CallOriginal<void>(this);
}

bool absl::Mutex::AwaitCommon(const Condition& cond, synchronization_internal::KernelTimeout t) {
  // Any thread that unlocks the mutex may evaluate the condition.
  const auto evaluate = [&] {
    __tsan_acquire(this);
    const bool holds = cond.Eval();
    __tsan_release(this);
    return holds;
  };
  const Condition annotated(&evaluate);
  __tsan_release(this);
  const bool holds = CallOriginal<bool>(this, &annotated, t);
  __tsan_acquire(this);
  return holds;
}

ABSL_NO_THREAD_SAFETY_ANALYSIS
bool absl::Mutex::LockWhenCommon(const Condition& cond, synchronization_internal::KernelTimeout t,
                                 bool write) {
  write ? lock() : lock_shared();
  return AwaitCommon(cond, t);
}

bool absl::CondVar::WaitCommon(Mutex* mutex, synchronization_internal::KernelTimeout t) {
  __tsan_release(mutex);
  const bool timed_out = CallOriginal<bool>(this, mutex, t);
  __tsan_acquire(mutex);
  return timed_out;
}
