"""Records the process state that importing PyTorch changes: CPU affinity and the environment.

This module must not import PyTorch, and its objects must be created before PyTorch is imported.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from tandem_runner.channel import Message

_STATE_VARIABLE = "TANDEM_SERVER_STATE"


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


class Restarter:
    """Restarts the fork server by exec, in the original environment.

    The process keeps its socket and its children.
    """

    def __init__(self) -> None:
        # The state that was passed to `restart`. It is empty on the first start.
        self.state: Message = json.loads(os.environ.pop(_STATE_VARIABLE, "{}"))
        self._environment = dict(os.environ)

    def restart(self, state: Message, descriptors: Iterable[int]) -> NoReturn:
        """Replaces this process. The descriptors stay open, under the same numbers."""
        for descriptor in descriptors:
            os.set_inheritable(descriptor, True)
        arguments = Path("/proc/self/cmdline").read_bytes().split(b"\0")[:-1]
        sys.stdout.flush()
        sys.stderr.flush()
        environment = self._environment | {_STATE_VARIABLE: json.dumps(state)}
        os.execve("/proc/self/exe", arguments, environment)
