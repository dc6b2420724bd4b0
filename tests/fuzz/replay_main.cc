// Stands in for libFuzzer in the ordinary build: runs a target on each file of a folder.

#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "base/files.h"
#include "tests/fuzz/target.h"

int main(int argc, char** argv) {
  QCHECK(argc == 2) << "usage: " << argv[0] << " FOLDER";
  const std::vector<tandem::fs::path> files = tandem::ListFolder(argv[1]);
  QCHECK(!files.empty()) << argv[1] << " has no files";
  for (const tandem::fs::path& file : files) {
    std::cerr << file.string() << '\n';
    const std::string bytes = tandem::ReadFile(file).value();
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  }
}
