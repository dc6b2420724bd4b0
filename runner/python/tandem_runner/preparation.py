"""Carries out a PrepareRequest."""

from __future__ import annotations

from tandem_runner import backends, coverage, process_group
from tandem_runner.backends.backend import Handover
from tandem_runner.channel import Message
from tandem_runner.compiler import settings, trace
from tandem_runner.compiler.activity import CompilerActivity
from tandem_runner.draws import NarrowDraws
from tandem_runner.program import Program
from tandem_runner.steps.step import Step
from tandem_runner.workload import Workload


def make_program(workload: Workload, step: Step, request: Message) -> Program:
    """Its backend is not yet applied."""
    name = request.get("backend", {}).get("backend", "eager")
    backend = backends.find(name)
    backend.check_applies(name, step.mode, workload.device.kind)
    program = Program(workload, step, backend)
    if request.get("random") and workload.request.get("widen"):
        program.drawing = NarrowDraws(workload.precision.stored_dtype)
    return program


def options_of(request: Message) -> Message:
    return dict(backends.read_options(request.get("backend", {}).get("options", {})))


def configure_compiler(program: Program, request: Message) -> Message:
    """Returns fields of the PrepareReply."""
    if not program.backend.compiles:
        return {}
    random = request.get("random")
    if random is None:
        random = process_group.faked_if_needed(program.draws_random_numbers)
    # Inductor would draw other numbers than eager. It then does so in timing too.
    fallback = {"inductor": {"fallback_random": True}} if random else {}
    warnings = settings.apply(fallback)
    warnings += settings.apply(backends.read_options(request.get("compiler", {})))
    if request.get("trace_dir"):
        trace.write_to(request["trace_dir"])
    if request.get("mark_graphs"):
        coverage.mark_graphs()
    return {"random": random, "warnings": warnings}


def prepare(
    program: Program, request: Message, activity: CompilerActivity, descriptor: int
) -> Message:
    """`descriptor` is the socket to the worker, for a backend that takes our place."""
    configured = configure_compiler(program, request)
    workload = program.workload
    if program.backend.hand_over:
        prepare = request | configured
        program.backend.hand_over(
            Handover(workload, workload.request, prepare, options_of(request), descriptor)
        )

    def attempt() -> Message:
        activity.restart()
        program.apply(options_of(request))
        return program.first_call(request["outputs_file"])

    tracing_before = trace.seconds()
    reply = process_group.faked_if_needed(attempt) | configured
    reply["first_call_seconds"] -= min(trace.seconds() - tracing_before, activity.seconds())
    reply["conditions"] = program.step.conditions()
    if program.backend.compiles:
        reply["conditions"] |= settings.describe()
    if process_group.is_fake():
        reply["conditions"]["process_group"] = "fake"
    return reply
