"""Gives each subject a memory layout of its own, so that layout luck averages out over pairs."""

from __future__ import annotations

import ctypes
import mmap
import random
from collections.abc import Callable

# ctypes allows 1024 arguments, which cover two pages of stack.
_MAX_STACK_WORDS = 1000


def _pad_heap(draw: random.Random) -> None:
    """Leaks blocks of many sizes, since malloc keeps a separate free list for each size."""
    malloc = ctypes.CDLL(None).malloc
    malloc.argtypes = [ctypes.c_size_t]
    for _ in range(128):
        malloc(int(2 ** draw.uniform(4, 20)))


def run_shifted(seed: int, function: Callable[[], None]) -> None:
    """Calls `function` with the heap, mappings and stack shifted at random, unless `seed` is 0.

    Each subject then has its own memory layout, so the effect of layout on speed averages out.
    """
    if seed == 0:
        function()
        return
    draw = random.Random(seed)
    _pad_heap(draw)
    padding: list[object] = [bytes(draw.randrange(2, 480)) for _ in range(draw.randrange(2048))]
    padding += [
        mmap.mmap(-1, mmap.PAGESIZE * int(2 ** draw.uniform(0, 11)), mmap.MAP_PRIVATE)
        for _ in range(16)
    ]
    # The extra arguments of a C call stay on the stack until the call returns.
    ctypes.PYFUNCTYPE(None)(function)(*[0] * draw.randrange(_MAX_STACK_WORDS))
