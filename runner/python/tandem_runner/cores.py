"""Keeps OpenMP's binding of the main thread from spreading to everything that it starts.

With OMP_PROC_BIND, OpenMP pins the main thread to one core as PyTorch is imported. Threads and
processes inherit that, so compilers would share one core, and Inductor would count only one.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager


class Cores:
    """To be made before PyTorch is imported."""

    def __init__(self) -> None:
        self._all = os.sched_getaffinity(0)
        self._bound = self._all

    def __len__(self) -> int:
        return len(self._all)

    def release(self) -> None:
        """Lets this thread run on any core, and remembers where OpenMP had put it."""
        current = os.sched_getaffinity(0)
        if current != self._all:
            self._bound = current
            os.sched_setaffinity(0, self._all)

    def bind(self) -> None:
        """Puts this thread back where OpenMP had it, which GNU's would never do again."""
        os.sched_setaffinity(0, self._bound)

    @contextmanager
    def released(self) -> Iterator[None]:
        self.release()
        try:
            yield
        finally:
            self.bind()
