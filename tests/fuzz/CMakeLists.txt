# The ordinary build runs each target on its seeds. instrumented/ builds them for libFuzzer.
add_library(replay_main OBJECT replay_main.cc)
target_link_libraries(replay_main PUBLIC tandem_worker absl::check)

foreach(target batch expectations imports runner_messages tensors vendors)
  add_executable(replay_${target} ${target}.cc)
  target_link_libraries(replay_${target} PRIVATE replay_main)
  target_precompile_headers(replay_${target} REUSE_FROM common_headers)
  add_test(NAME FuzzSeeds.${target}
    COMMAND replay_${target} ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${target})
endforeach()
