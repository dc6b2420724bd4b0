"""Varies a call's inputs and records its outputs, so that the worker can check the results."""
