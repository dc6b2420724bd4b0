"""A job as Python sees it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from tandem._api import Message, optional, word


@dataclass(frozen=True)
class Job:
    """A job's latest attempt. What is not known, or was not measured, is None."""

    job_id: str
    commit: str | None
    model: str
    backend: str
    dtype: str | None
    mode: str
    device: str | None
    batch_size: int | None
    shape: str | None
    attempts: int
    status: Literal["queued", "running", "ok", "failed", "skipped", "cancelled"]
    verdict: Literal["pass", "fail", "unverifiable", "skipped"] | None
    speedup: float | None
    speedup_low: float | None
    speedup_high: float | None
    latency_ms: float | None
    baseline_latency_ms: float | None
    compile_seconds: float | None
    peak_memory_bytes: int | None
    graph_breaks: int | None
    recompiles: int | None
    error_kind: str | None
    error_message: str | None
    warnings: tuple[str, ...]


def job_of(job: Message) -> Job:
    spec, result = job.spec, job.result
    # Once the model has run, it has said whether it took the size that was asked for.
    has_run = result.HasField("batch_size") or result.HasField("first_call_seconds")
    is_sweep = spec.model.startswith(("op/", "kernel/"))
    return Job(
        job_id=job.id,
        commit=job.commit.id or None,
        model=spec.model,
        backend=spec.candidate.backend.name,
        dtype=spec.dtype or None,
        mode=spec.mode,
        device=job.device.model or job.device.kind or spec.device or None,
        batch_size=(result if has_run else spec).batch_size or None,
        shape=spec.shapes[0] if spec.shapes and not is_sweep else result.shape or None,
        attempts=job.attempts,
        status=word(job, "status"),
        verdict=word(result.accuracy, "verdict"),
        speedup=result.speedup.value or None,
        speedup_low=optional(result.speedup, "low"),
        speedup_high=optional(result.speedup, "high"),
        latency_ms=result.latency_ms.median or None,
        baseline_latency_ms=result.baseline_latency_ms.median or None,
        compile_seconds=optional(result, "compile_seconds"),
        peak_memory_bytes=optional(result, "peak_memory_bytes"),
        graph_breaks=optional(result, "graph_breaks"),
        recompiles=optional(result, "recompiles"),
        error_kind=word(result.error, "kind"),
        error_message=result.error.message or None,
        warnings=tuple(warning.message for warning in result.warnings),
    )
