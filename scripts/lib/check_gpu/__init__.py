"""Implements scripts/check-gpu, the acceptance test of a GPU."""
