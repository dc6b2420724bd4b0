"""Starts the fork server afresh in its own process, which keeps its socket and its children."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

from tandem_runner.channel import Message

_STATE_VARIABLE = "TANDEM_SERVER_STATE"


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
