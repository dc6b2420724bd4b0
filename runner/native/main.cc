// tandem-native replaces a Python subject's process, by exec. See docs/native.md.

#include <dlfcn.h>
#include <torch/version.h>

#include <exception>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "runner/native/signals.h"
#include "runner/native/subject.h"

namespace {

// Prints the LibTorch version that this program was built against, and the loaded library's path.
void PrintVersion() {
  Dl_info library = {};
  dladdr(dlsym(RTLD_DEFAULT, "aoti_torch_abi_version"), &library);
  std::cout << TORCH_VERSION "\n" << (library.dli_fname ? library.dli_fname : "") << '\n';
}

}  // namespace

// Overrides the C library's mkdtemp, to unpack packages in the subject's own folder. Older versions
// of LibTorch ignore TMPDIR and use /tmp, where a killed subject would leave its weights.
// NOLINTNEXTLINE(readability-*): the C library has named it and its parameter.
extern "C" char* mkdtemp(char* pattern) noexcept {
  if (std::string_view(pattern) == "/tmp/XXXXXX") std::string_view("aoti-").copy(pattern, 5);
  return reinterpret_cast<char* (*)(char*)>(dlsym(RTLD_NEXT, "mkdtemp"))(pattern);
}

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() == 1 && arguments[0] == "--version") {
    PrintVersion();
    return 0;
  }
  if (arguments.size() != 3 || arguments[0] != "--serve") {
    std::cerr << "Usage: tandem-native --version\n"
                 "       tandem-native --serve DESCRIPTOR MANIFEST\n"
                 "A worker starts it for the backends libtorch_aoti, libtorch_jit and "
                 "libtorch_eager.\n";
    return 2;
  }
  tandem::native::InstallFaultHandlers();
  try {
    tandem::native::Serve(std::stoi(arguments[1]), arguments[2]);
  } catch (const std::exception& error) {
    std::cerr << "tandem-native: " << error.what() << '\n';
    return 1;
  }
  return 0;
}
