# The install rules for `cmake --install` and scripts/package. The installed tree is relocatable.

# The conda environment that the libraries come from.
get_filename_component(environment ${gRPC_DIR}/../../.. REALPATH)

install(PROGRAMS $<TARGET_FILE:tandem> DESTINATION bin)
install(FILES CONTRIBUTING.md LICENSE README.md DESTINATION share/tandem)
# Leave out the databases and secrets that running the examples creates.
install(DIRECTORY deploy docs examples DESTINATION share/tandem USE_SOURCE_PERMISSIONS
  REGEX "/__pycache__$|\\.(db|db-shm|db-wal|key|token)$" EXCLUDE)

set(completions client/cli/completions)
install(FILES ${completions}/tandem.bash DESTINATION share/bash-completion/completions RENAME tandem)
install(FILES ${completions}/_tandem DESTINATION share/zsh/site-functions)
install(FILES ${completions}/tandem.fish DESTINATION share/fish/vendor_completions.d)

# Installs sources for `tandem doctor --build-native`, and links them into the build tree too.
function(install_native_sources folder destination)
  set(destination share/tandem/native/${destination})
  install(DIRECTORY ${folder}/ DESTINATION ${destination} PATTERN CMakeLists.txt EXCLUDE)
  get_filename_component(parent ${PROJECT_BINARY_DIR}/${destination} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${folder} ${PROJECT_BINARY_DIR}/${destination} SYMBOLIC)
endfunction()
install_native_sources(${PROJECT_SOURCE_DIR}/runner/native runner/native)
install_native_sources(${environment}/include/nlohmann nlohmann)

install(CODE "
  set(program [[$<TARGET_FILE:tandem>]])
  set(checkout [[${PROJECT_SOURCE_DIR}]])
  set(environment [[${environment}]])
  set(strip [[${CMAKE_STRIP}]])
  set(CMAKE_OBJDUMP [[${CMAKE_OBJDUMP}]])")
install(SCRIPT cmake/install_libraries.cmake)
