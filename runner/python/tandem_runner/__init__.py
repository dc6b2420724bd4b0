"""Runs PyTorch for a tandem worker. proto/tandem/v1/runner.proto is the specification."""
