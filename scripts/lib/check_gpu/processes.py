"""Starts the check's processes, keeps their output, and waits for them until a deadline."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path


class CheckError(Exception):
    """An error whose message can be shown to the user as it is."""


class OutOfTimeError(Exception):
    """The command has reached its deadline."""


class Process:
    def __init__(
        self, command: list[str], stem: Path, folder: Path, environment: Mapping[str, str]
    ) -> None:
        """Starts the command in `folder`. Appends stderr to STEM.log; keeps stdout in `folder`."""
        self.name = stem.name
        self._log, self._output = Path(f"{stem}.log"), folder / f"{stem.name}.out"
        with self._output.open("w") as output, self._log.open("a") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=log,
                start_new_session=True,
            )

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def output(self) -> str:
        return self._output.read_text(errors="replace")

    def errors(self) -> str:
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    def describe_exit(self) -> str:
        state = f"ended with status {self._process.poll()}" if self.has_ended() else "did not end"
        return f"{self.name} {state}: {self.errors().strip()[-1000:]}"

    def close_input(self) -> None:
        assert self._process.stdin is not None
        self._process.stdin.close()

    def stop(self) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if not self.has_ended():
                os.killpg(self._process.pid, number)
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(4)
        self.close_input()


def wait_until(condition: Callable[[], object], deadline: float, timeout: float) -> bool:
    """Returns False after `timeout` seconds. Raises OutOfTimeError at the command's deadline."""
    start = time.monotonic()
    while not condition():
        if time.monotonic() >= deadline:
            raise OutOfTimeError
        if time.monotonic() - start >= timeout:
            return False
        time.sleep(0.05)
    return True
