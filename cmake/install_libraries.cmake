# Run by install.cmake at install time: bundles the libraries of the build environment.

cmake_policy(VERSION 3.28...4.4)
if(NOT IS_DIRECTORY "${environment}/conda-meta")
  message(FATAL_ERROR "this build cannot be installed: build with scripts/setup (see docs/install.md)")
endif()
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
set(top "$ENV{DESTDIR}${prefix}")

# Do not bundle the C library: it must match the host's loader.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES "${program}" RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|pthread|resolv|rt|util)\\.so")

set(binaries "${top}/bin/tandem")
file(MAKE_DIRECTORY "${top}/lib/tandem")
foreach(library IN LISTS libraries)
  get_filename_component(name "${library}" NAME)
  file(REAL_PATH "${library}" real)
  file(INSTALL "${real}" DESTINATION "${prefix}/lib/tandem" RENAME "${name}" TYPE FILE MESSAGE_NEVER)
  list(APPEND binaries "${top}/lib/tandem/${name}")
endforeach()

# An RPATH, unlike LD_LIBRARY_PATH, does not affect the PyTorch under test. The bundled libraries
# already search their own folder.
file(RPATH_SET FILE "${top}/bin/tandem" NEW_RPATH "$ORIGIN/../lib/tandem")
# Keep the symbols, so that a crash has a readable stack trace.
execute_process(COMMAND "${strip}" --strip-debug ${binaries} COMMAND_ERROR_IS_FATAL ANY)

set(python "${environment}/bin/python" -I)
execute_process(
  COMMAND ${python} "${checkout}/cmake/erase_prefix.py" "${environment}" ${binaries}
  COMMAND_ERROR_IS_FATAL ANY)
execute_process(
  COMMAND ${python} "${checkout}/cmake/write_notices.py" "${environment}"
          "${checkout}/node_modules" "${top}/share/tandem/NOTICES" ${libraries}
  COMMAND_ERROR_IS_FATAL ANY)
list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${prefix}/share/tandem/NOTICES")
