"""Wraps PyTorch's process-wide parts: installation, device, random state and profilers."""
