# Writes SOURCE, which defines SourceCommit() for the checkout ROOT. SOURCE is rewritten only when
# its text changes, so that an up-to-date build recompiles nothing.
set(commit unknown)
if(EXISTS ${ROOT}/.git)
  set(git git --no-optional-locks -C ${ROOT})
  execute_process(COMMAND ${git} rev-parse --short=12 HEAD
    OUTPUT_VARIABLE head OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed ERROR_QUIET)
  execute_process(COMMAND ${git} status --porcelain --untracked-files=no
    OUTPUT_VARIABLE changes ERROR_QUIET)
  if(failed EQUAL 0)
    set(commit ${head})
    if(NOT changes STREQUAL "")
      string(APPEND commit -dirty)
    endif()
  endif()
endif()
file(CONFIGURE OUTPUT ${SOURCE} CONTENT [[
#include "client/cli/source_commit.h"
std::string_view tandem::SourceCommit() { return "@commit@"; }
]] @ONLY)
