# The build-time half of embed_files.cmake.
set(entries "")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH path "${FOLDER}" "${file}")
  file(SIZE "${file}" size)
  file(READ "${file}" hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND entries "      {\"${path}\", {\"${escaped}\", ${size}}},\n")
endforeach()
file(WRITE "${SOURCE}" "#include <span>

#include \"base/embedded_file.h\"

namespace tandem {
std::span<const EmbeddedFile> ${FUNCTION}() {
  static constexpr EmbeddedFile kFiles[] = {
${entries}  };
  return kFiles;
}
}  // namespace tandem
")
