"""Runs one command's steps until its time is up, and saves the results after each."""

from __future__ import annotations

import itertools
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from check_gpu import plain_runs, plan, table
from check_gpu.host import Host
from check_gpu.plan import Step
from check_gpu.processes import CheckError, Process
from check_gpu.readings import Record
from check_gpu.results import Results
from check_gpu.service import Service


class Session:
    def __init__(
        self,
        host: Host,
        doctor: Any,
        gpu: Any,
        quick: bool,
        results: Results,
        save: Callable[[], None],
    ) -> None:
        self._host, self._doctor, self._gpu, self._quick = host, doctor, gpu, quick
        self._results, self._save = results, save
        self._service = Service(host, gpu["device"])
        self._native_build: Process | None = None
        (host.logs / "doctor.json").write_text(json.dumps(doctor, indent=1))

    def run(self, steps: list[Step]) -> None:
        # If the worker cannot start, the command ends here and no step is recorded as failed.
        self._service.start()
        for _, part in itertools.groupby(steps, lambda step: step.part):
            self._run_part([step for step in part if self._applies(step)])

    def _applies(self, step: Step) -> bool:
        if step.kinds and self._gpu["kind"] not in step.kinds:
            self._record(step, {"inapplicable": f"not supported on {self._gpu['kind']} devices"})
        elif step.package and not self._host.has_package(step.package):
            self._record(step, {"inapplicable": f"{step.package} is not installed"})
        else:
            return True
        return False

    def _has_time(self, seconds: float) -> bool:
        """Returns whether two thirds of a step's estimated time are left. Estimates are rough."""
        return time.monotonic() + seconds * 2 / 3 < self._host.deadline

    def _timeout(self, expected: float) -> float:
        """Limits a step, so that a hang leaves time for others. A quick run's GPU may be slow."""
        return 900 if self._quick else 120 + 2 * expected

    def _run_part(self, steps: list[Step]) -> None:
        plains = plan.plain_runs_of(steps)
        plain_seconds = sum(plain.seconds for plain in plains)
        if not steps or not self._has_time(plain_seconds + steps[0].seconds):
            return
        print(f"{steps[0].part}: about {plan.expected_seconds(steps) / 60:.1f} minutes", flush=True)
        if any(step.needs_native_runner for step in steps):
            # The build uses one core, and overlaps only with jobs whose times are not judged.
            self._native_build = self._host.start_doctor("build-native", "--build-native")
        answers = {}
        if plains:
            start = time.monotonic()
            answers = plain_runs.measure(
                self._host, self._gpu, plains, self._timeout(plain_seconds)
            )
            print(f"plain processes, {time.monotonic() - start:.0f} s", flush=True)
        for step in steps:
            if self._has_time(step.seconds):
                self._run_step(step, answers[step.plain.name] if step.plain else None)

    def _await_native_runner(self) -> None:
        assert self._native_build is not None
        for found in self._host.wait_for_json(self._native_build)["findings"]:
            if found["message"].startswith("no native runner was built"):
                raise CheckError(f"{found['message']}; see build-native.log")

    def _measure(self, step: Step, evidence: Path) -> Record:
        if step.batch is None:
            return {"doctor": self._doctor}
        if step.needs_native_runner:
            self._await_native_runner()
        timeout = self._timeout(step.seconds)
        job = self._service.run(step.batch, timeout, evidence, step.watches_scratch)
        scratch = {"scratch_bytes": self._service.scratch_bytes} if step.watches_scratch else {}
        return {"job": job, **scratch}

    def _run_step(self, step: Step, plain: Any) -> None:
        start = time.monotonic()
        with tempfile.TemporaryDirectory(dir=self._host.folder) as evidence:
            try:
                record = self._measure(step, Path(evidence))
            except CheckError as error:
                record = {"failure": str(error)}
                # The failed step's job may still be running.
                self._service.stop()
            finally:
                self._results.add_logs(Path(evidence), step.name)
        self._record(step, record | {"plain": plain}, time.monotonic() - start)

    def _record(self, step: Step, record: Record, seconds: float = 0) -> None:
        record |= {"gpu": self._gpu, "quick": self._quick, "seconds": seconds}
        self._results.add_record(step.name, record)
        self._save()
        lines = (f"    {line[:600]}" for line in table.describe(step, record))
        print(f"{step.name}, {seconds:.0f} s", *lines, sep="\n", flush=True)
