# Counts instructions instead of timing. With a compiler as the backend, compiling is counted too.
name: instructions
models: file:models/dtensor_detach.py:build
backends: eager
devices: cpu
measures: instructions
