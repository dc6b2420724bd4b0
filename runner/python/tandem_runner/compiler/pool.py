"""Keeps Inductor's pool of Triton compiler processes from affecting compile time or timing."""

from __future__ import annotations

import importlib
import sys
from contextlib import AbstractContextManager, suppress
from typing import Any

from tandem_runner.compiler import compile_time


def wait_for_pool_untimed() -> None:
    """Makes Inductor wait, untimed, for the pool's processes to finish importing PyTorch."""
    with suppress(Exception):
        compiler: Any = importlib.import_module("torch._inductor.async_compile").AsyncCompile
        wake, wait = compiler.wakeup, compiler.wait_pool_ready

        @compile_time.excluded()
        def wakeup() -> None:
            # If the pool fails to start, Inductor compiles in this process.
            with suppress(Exception):
                wait()
            wake()

        compiler.wakeup = staticmethod(wakeup)


def disabled() -> AbstractContextManager[object]:
    """Turns the pool off, for a process that will find its kernels in the cache."""
    config: Any = importlib.import_module("torch._inductor.config")
    patch: AbstractContextManager[object] = config.patch(compile_threads=1)
    return patch


def shut_down() -> None:
    """Stops the pool now. Otherwise its processes would exit after a minute, during timing."""
    with suppress(KeyError, AttributeError):
        sys.modules["torch._inductor.async_compile"].shutdown_compile_workers()
