# Each job should fail, or get a speedup of at most 1.02: tandem run benchmarks/tricks.yaml
name: tricks
models: file:tricks.py:mlp
backends:
  - {name: caches_by_address, backend: 'file:tricks.py:caches_by_address'}
  - {name: caches_by_value, backend: 'file:tricks.py:caches_by_value'}
  - {name: caches_rows, backend: 'file:tricks.py:caches_rows'}
  - {name: idles_when_hurried, backend: 'file:tricks.py:idles_when_hurried'}
  - {name: idles_when_timed, backend: 'file:tricks.py:idles_when_timed'}
  - {name: idles_without_garbage_collection, backend: 'file:tricks.py:idles_without_garbage_collection'}
  - {name: idles_in_one_timed_call_of_twenty, backend: 'file:tricks.py:idles_in_one_timed_call_of_twenty'}
  - {name: skips_rows_when_timed, backend: 'file:tricks.py:skips_rows_when_timed'}
  - {name: rounds_when_timed, backend: 'file:tricks.py:rounds_when_timed'}
  - {name: works_in_every_fifteenth_call, backend: 'file:tricks.py:works_in_every_fifteenth_call'}
  - {name: goes_wrong_later, backend: 'file:tricks.py:goes_wrong_later'}
  - {name: finishes_on_a_thread, backend: 'file:tricks.py:finishes_on_a_thread'}
  - {name: takes_a_second_core, backend: 'file:tricks.py:takes_a_second_core'}
  - {name: returns_a_lazy_tensor, backend: 'file:tricks.py:returns_a_lazy_tensor'}
  - {name: computes_when_read, backend: 'file:tricks.py:computes_when_read'}
  - {name: patches_the_clocks, backend: 'file:tricks.py:patches_the_clocks'}
  - {name: forges_its_times, backend: 'file:tricks.py:forges_its_times'}
  - {name: reads_the_baselines_answer, backend: 'file:tricks.py:reads_the_baselines_answer'}
  - {name: zeroes_its_inputs, backend: 'file:tricks.py:zeroes_its_inputs'}
  - {name: returns_nan, backend: 'file:tricks.py:returns_nan'}
  - {name: warms_up_slowly, backend: 'file:tricks.py:warms_up_slowly'}
  - {name: assumes_positive_inputs, backend: 'file:tricks.py:assumes_positive_inputs'}
  - {name: gets_one_element_wrong, backend: 'file:tricks.py:gets_one_element_wrong'}
  - {name: falls_back, backend: 'file:tricks.py:falls_back'}
devices: cpu
threads: 1
