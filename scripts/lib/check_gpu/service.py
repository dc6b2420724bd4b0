"""Runs jobs on a private coordinator and one worker, which stay up from one job to the next."""

from __future__ import annotations

import json
import math
import os
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from check_gpu.host import COMPILE_CACHE_VARIABLE, Host, json_of
from check_gpu.processes import CheckError, Process, wait_until

# How long a job may wait for the worker, and how long it may overrun its own timeout.
_GRACE_SECONDS = 90


def _bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_blocks * 512
    return total


class Service:
    def __init__(self, host: Host, device: str) -> None:
        self._host, self._device = host, device
        self._daemons: list[Process] = []
        self._state = host.folder
        # The peak size of the worker's folder during the last job run with `watch_scratch`.
        self.scratch_bytes = 0

    @property
    def _address(self) -> str:
        return f"unix:{self._state}/socket"

    def start(self) -> None:
        if self._daemons:
            return
        host = self._host
        self._state = Path(tempfile.mkdtemp(dir=host.folder))
        flags = [f"--db={self._state}/check.db", f"--listen={self._address}"]
        self._start_daemon("server", flags, "listening")
        flags = [f"--server={self._address}", f"--device={self._device}"]
        flags += [f"--python=default={host.python}", f"--state-dir={self._state}/worker"]
        flags += [f"--pass-env={COMPILE_CACHE_VARIABLE}"]
        self._start_daemon("worker", flags, "the worker is ready")

    def _start_daemon(self, command: str, flags: list[str], ready_message: str) -> None:
        daemon = self._host.start(command, self._host.tandem, command, *flags)
        self._daemons.append(daemon)

        def is_ready() -> bool:
            self._require_daemons()
            return ready_message in daemon.errors()

        wait_until(is_ready, self._host.deadline, math.inf)

    def stop(self) -> None:
        while self._daemons:
            self._daemons.pop().stop()

    def _require_daemons(self) -> None:
        for daemon in self._daemons:
            if daemon.has_ended():
                raise CheckError(daemon.describe_exit())

    def _client(self, *arguments: str) -> Process:
        command = [self._host.tandem, *arguments, "--json", f"--server={self._address}"]
        return self._host.start("client", *command)

    def _read(self, *arguments: str) -> str:
        """Returns a tandem command's output. Unlike `_client`, works after the deadline too."""
        command = [self._host.tandem, *arguments, f"--server={self._address}"]
        done = subprocess.run(command, env=self._host.environment, capture_output=True, timeout=3)
        return (done.stdout or done.stderr).decode(errors="replace")

    def _save_evidence(self, batch_id: str, folder: Path) -> None:
        with suppress(subprocess.TimeoutExpired, ValueError):
            [job] = json.loads(self._read("status", batch_id, "--json"))["jobs"]
            for attempt in range(1, job["attempts"] + 1):
                log = self._read("logs", job["job_id"], f"--attempt={attempt}")
                (folder / f"attempt-{attempt}.log").write_text(log)
            (folder / "show.json").write_text(self._read("show", job["job_id"], "--json"))

    def run(
        self, batch: Mapping[str, object], timeout: float, evidence: Path, watch_scratch: bool
    ) -> Any:
        """Runs a batch of one job and returns the job. Saves its logs and samples in `evidence`."""
        self.start()
        limits = {
            "timeout_seconds": math.ceil(timeout),
            "queue_timeout_seconds": _GRACE_SECONDS,
        }
        for folder in (self._host.folder, evidence):
            (folder / "batch.json").write_text(json.dumps({**batch, **limits}, indent=1))
        batch_id = self._host.wait_for_json(self._client("submit", "batch.json"))["batch_id"]
        client = self._client("wait", batch_id)
        self.scratch_bytes = 0

        def has_ended() -> bool:
            if watch_scratch:
                self.scratch_bytes = max(self.scratch_bytes, _bytes_in(self._state / "worker"))
            self._require_daemons()
            return client.has_ended()

        try:
            wait_until(has_ended, self._host.deadline, timeout + _GRACE_SECONDS)
            [job] = json_of(client)["jobs"]
        finally:
            client.stop()
            self._save_evidence(batch_id, evidence)
        if (job["error"] or {}).get("kind") == "infra":
            # Restart before the next job, because the coordinator may have quarantined the worker.
            self.stop()
        return job
