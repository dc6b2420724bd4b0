"""Records the process state that importing PyTorch changes: CPU affinity and the environment.

This module must not import PyTorch, and its objects must be created before PyTorch is imported.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager


class Cores:
    """Keeps child threads and processes from inheriting OpenMP's binding of the main thread.

    With OMP_PROC_BIND, importing PyTorch pins the main thread to one core. If children inherited
    that binding, all compilers would share one core, and Inductor would count only one.
    """

    def __init__(self) -> None:
        self._all = os.sched_getaffinity(0)
        self._bound = self._all

    def __len__(self) -> int:
        return len(self._all)

    def release(self) -> None:
        """Lets this thread run on any core, and remembers the cores that OpenMP had bound it to."""
        current = os.sched_getaffinity(0)
        if current != self._all:
            self._bound = current
            os.sched_setaffinity(0, self._all)

    def bind(self) -> None:
        """Restores OpenMP's binding of this thread. GNU OpenMP binds a thread only once."""
        os.sched_setaffinity(0, self._bound)

    @contextmanager
    def released(self) -> Iterator[None]:
        self.release()
        try:
            yield
        finally:
            self.bind()
