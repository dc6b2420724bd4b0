# tandem_sources(TARGET FOLDER... [EXCLUDE REGEX]) adds the .cc files in and below the folders.
#
# Most of a file's compile time goes to the libraries' templates, so the files of one folder are
# compiled as one unit. Names in their anonymous namespaces must therefore differ.
function(tandem_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXCLUDE "")
  list(TRANSFORM arg_UNPARSED_ARGUMENTS APPEND /*.cc OUTPUT_VARIABLE globs)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${globs})
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
  endif()
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "in_${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
