"""A simulated NVIDIA GPU for PyPI's CUDA build of PyTorch. CONTRIBUTING.md lists its limits."""
