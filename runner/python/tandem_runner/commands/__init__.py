"""Holds the one-shot programs that tandem runs as `python -m tandem_runner NAME ARGUMENT`."""
