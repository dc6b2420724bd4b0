"""The files of scripts/check-gpu. docs/gpu-check.md says how to use it."""
