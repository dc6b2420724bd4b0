# The install-time half of install.cmake: frees the program from its build environment.

cmake_policy(VERSION 3.28...4.4)
if(NOT IS_DIRECTORY "${environment}/conda-meta")
  message(FATAL_ERROR "only what scripts/setup built can be installed; see docs/install.md")
endif()
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}" ABSOLUTE)
set(top "$ENV{DESTDIR}${prefix}")

# The C library stays the host's, as it must match the host's loader.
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

# Unlike LD_LIBRARY_PATH, this does not reach the PyTorch under test. Each library already looks
# beside itself.
file(RPATH_SET FILE "${top}/bin/tandem" NEW_RPATH "$ORIGIN/../lib/tandem")
# The symbols stay, for the stack of a crash.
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
