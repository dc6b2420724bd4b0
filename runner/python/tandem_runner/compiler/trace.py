"""Keeps the compiler's structured trace, which TORCH_TRACE would turn on and tlparse reads."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any


def _logging() -> Any:
    return sys.modules["torch._logging._internal"]


def write_to(folder: str) -> None:
    with suppress(KeyError, AttributeError):
        handler = _logging().LOG_TRACE_HANDLER
        handler.root_dir = handler.root_dir or folder
        # With no folder, it removes itself at the first record.
        _logging().trace_log.addHandler(handler)


def seconds() -> float:
    """What writing it has cost so far, which is not the model's to pay."""
    with suppress(KeyError, AttributeError):
        return float(sum(_logging().structured_logging_overhead.values()))
    return 0.0
