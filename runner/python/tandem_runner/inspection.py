"""Carries out an InspectRequest. What cannot be found out is a warning, and never a failure."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from typing import Any

from tandem_runner import coverage, errors, memory, pausing, peak, profiling
from tandem_runner.channel import Message
from tandem_runner.compiler.activity import CompilerActivity
from tandem_runner.program import Program


def _compiler_report(program: Program, activity: CompilerActivity) -> Message:
    backend = program.backend
    if not (backend.must_capture or (backend.compiles and activity.compilations())):
        return {}
    report = activity.report(program.workload.device.kind, program.step.added_frames)
    return report | {"fallback": activity.fallback()} if backend.must_capture else report


def inspect(program: Program, activity: CompilerActivity, request: Message) -> Message:
    reply = _compiler_report(program, activity)
    workload = program.workload

    def find(field: str, finder: Callable[[], Any]) -> None:
        try:
            if (found := finder()) is not None:
                reply[field] = found
        except Exception as error:
            traceback.print_exc()
            message = f"the {field} could not be measured: {next(errors.summaries(error))[:300]}"
            reply.setdefault("warnings", []).append(errors.warning("unavailable", message))

    if request.get("measure_memory"):
        found = program.observe(lambda call: memory.peak_bytes(workload, call))
        reply |= {} if found is None else {"peak_memory_bytes": found}
    if request.get("check_pausable") and not program.inputs.mutated:
        reply["pausable"] = program.observe(pausing.is_pausable)
    if path := request.get("profile_file"):
        find(
            "profile", lambda: program.observe(lambda c: profiling.export(workload.device, c, path))
        )
    if request.get("measure_coverage"):
        find("coverage", lambda: coverage.measure(program))
    if request.get("measure_peak"):
        find("peak", lambda: peak.measure(workload.device, workload.precision.compute_dtype))
    return reply
