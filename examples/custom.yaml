# Your own model and your own backend. Paths are relative to this file.
name: custom
models:
  - file:models/gated_mlp.py:build
backends:
  - inductor
  - file:models/traced.py:trace
  # A named variant. Its options reach the function as keywords.
  - name: traced-and-frozen
    backend: file:models/traced.py:trace
    options: {freeze: true}
batch_size: 16
precision: 0.05
max_seconds: 3
