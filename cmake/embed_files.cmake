# tandem_embed_files(TARGET FUNCTION FOLDER GLOB...) compiles the matching files below FOLDER into
# TARGET, as `std::span<const EmbeddedFile> tandem::FUNCTION()`, sorted by path.
function(tandem_embed_files target function folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  file(GLOB_RECURSE names RELATIVE ${folder} CONFIGURE_DEPENDS ${ARGN})
  tandem_embed_named_files(${target} ${function} ${folder} ${names})
endfunction()

# The same for files that the build itself makes, which no glob would find beforehand.
function(tandem_embed_named_files target function folder)
  list(TRANSFORM ARGN PREPEND ${folder}/ OUTPUT_VARIABLE files)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cc)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/write_embedded_files.cmake)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DFOLDER=${folder} "-DFILES=${files}"
            -DSOURCE=${source} -P ${script}
    DEPENDS ${files} ${script}
    COMMENT "Embedding ${function}"
    VERBATIM)
  target_sources(${target} PRIVATE ${source})
endfunction()
