# tandem_embed_files(TARGET FUNCTION FOLDER GLOB...) compiles the matching files below FOLDER into
# TARGET, as `std::span<const EmbeddedFile> tandem::FUNCTION()`, sorted by path.
function(tandem_embed_files target function folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${ARGN})
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cc)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/write_embedded_files.cmake)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DFOLDER=${folder} "-DFILES=${files}"
            -DSOURCE=${source} -P ${script}
    DEPENDS ${files} ${script}
    DEPENDS_EXPLICIT_ONLY
    COMMENT "Embedding ${function}"
    VERBATIM)
  target_sources(${target} PRIVATE ${source})
endfunction()
