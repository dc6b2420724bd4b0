"""Keeps the compiler's structured trace, which TORCH_TRACE would turn on and tlparse reads."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any


def _logging() -> Any:
    return sys.modules["torch._logging._internal"]


def write_to(folder: str) -> None:
    """Writes the compiler's structured trace, which tlparse reads, as TORCH_TRACE would."""
    with suppress(KeyError, AttributeError):
        handler = _logging().LOG_TRACE_HANDLER
        handler.root_dir = handler.root_dir or folder
        # Add the handler again: with no folder, it removed itself at the first record.
        _logging().trace_log.addHandler(handler)


def seconds() -> float:
    """Returns the time spent so far on writing the structured trace."""
    with suppress(KeyError, AttributeError):
        return float(sum(_logging().structured_logging_overhead.values()))
    return 0.0
