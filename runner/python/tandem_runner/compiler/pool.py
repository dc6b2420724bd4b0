"""Keeps the start of Inductor's pool of Triton compilers out of compile time and of timing."""

from __future__ import annotations

import importlib
import sys
from contextlib import AbstractContextManager, suppress
from typing import Any

from tandem_runner.compiler import one_off


def wait_when_woken() -> None:
    """Inductor wakes the pool for each GPU graph, but does not wait while it imports PyTorch."""
    with suppress(Exception):
        compiler: Any = importlib.import_module("torch._inductor.async_compile").AsyncCompile
        wake, wait = compiler.wakeup, compiler.wait_pool_ready

        @one_off.uncharged()
        def wakeup() -> None:
            # Without its pool, Inductor compiles in this process.
            with suppress(Exception):
                wait()
            wake()

        compiler.wakeup = staticmethod(wakeup)


def disabled() -> AbstractContextManager[object]:
    """For a process that will find its kernels in the cache, and need not wait for the pool."""
    config: Any = importlib.import_module("torch._inductor.config")
    patch: AbstractContextManager[object] = config.patch(compile_threads=1)
    return patch


def shut_down() -> None:
    """Otherwise it would stop its processes after a minute, during timing."""
    with suppress(KeyError, AttributeError):
        sys.modules["torch._inductor.async_compile"].shutdown_compile_workers()
