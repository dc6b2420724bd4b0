# Run by embed_files.cmake at build time: writes SOURCE, which holds the content of FILES.
set(entries "")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH path "${FOLDER}" "${file}")
  file(SIZE "${file}" size)
  file(READ "${file}" hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND entries "      {\"${path}\", {\"${escaped}\", ${size}}},\n")
endforeach()
list(LENGTH FILES count)
file(WRITE "${SOURCE}" "#include <array>
#include <span>

#include \"base/embedded_file.h\"

namespace tandem {
std::span<const EmbeddedFile> ${FUNCTION}() {
  static constexpr std::array<EmbeddedFile, ${count}> kFiles = {{
${entries}  }};
  return kFiles;
}
}  // namespace tandem
")
