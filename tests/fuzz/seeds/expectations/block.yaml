# Ours.
expectations:
  - fails: yes
    error_kinds:
    - timeout
    graph_breaks: "2"  # A print.
    match: {model: 'b'}

  - match: {model: a, dtype: fp32}
    fails: true
    reason: >
      Two lines
      of it.
  - match: {model: "*", backend: inductor}
    min_speedup: 1.50
