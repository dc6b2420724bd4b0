#pragma once

#include <string_view>

namespace tandem {

// A file compiled into the binary by cmake/embed_files.cmake.
struct EmbeddedFile {
  std::string_view path;
  std::string_view content;
};

}  // namespace tandem
