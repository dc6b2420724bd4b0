"""A workload with a backend applied: what is checked and timed."""

from __future__ import annotations

import gc
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import torch

from tandem_runner import outputs, process, seeding, state, tensors, timing
from tandem_runner.backends.backend import Backend, Options
from tandem_runner.channel import Message
from tandem_runner.compiler import one_off
from tandem_runner.errors import UnsupportedError
from tandem_runner.models.model import bind
from tandem_runner.module_watch import ModuleWatch
from tandem_runner.recorder import Recorder
from tandem_runner.snapshots import BufferSnapshot, InputSnapshot, TensorSnapshot
from tandem_runner.steps.step import Step
from tandem_runner.steps.training import TrainingStep
from tandem_runner.workload import Workload

_MISSING_KERNEL = re.compile(r"not implemented for '(Half|BFloat16|Double)'|Unsupported dtype \w+")
# 64 times float32's resolution.
_JITTER = 2.0**-17


class Program:
    def __init__(self, workload: Workload, step: Step, backend: Backend) -> None:
        self.workload, self.step, self.backend = workload, step, backend
        self.inputs = InputSnapshot(workload.input_tensors)
        self._buffers = BufferSnapshot(workload.module)
        self._module_watch = ModuleWatch(workload.module)
        self._charged_seconds = 0.0
        # Surrounds checks.
        self.drawing: AbstractContextManager[object] = nullcontext()
        self._recorder = None
        if workload.request.get("localize"):
            whole = backend.whole_graph and step.mode == "inference"
            self._recorder = Recorder(workload.module, return_records=whole)

    def draws_random_numbers(self) -> bool:
        """Finds out with an eager call, before the backend is applied."""
        self.step.bind(self.workload.module)
        self.rewind()
        random_state = seeding.state(self.workload.device)
        with self.step.running():
            self.step.run_model()
        drew = seeding.state(self.workload.device) != random_state
        self.step.end_check()
        self.rewind()
        return drew

    def apply(self, options: Options) -> None:
        assert self.backend.apply is not None
        threads = torch.get_num_threads()
        self.rewind()
        self._charged_seconds = 0.0
        with self.step.preparing(), self._charged():
            function = self.backend.apply(self.workload.module, self.workload.inputs, options)
        # More threads than the baseline has would pass for a faster backend.
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        self._undo_the_models_own_changes()
        self.step.bind(function)
        if self._recorder:
            self._recorder.hook_submodules()

    def _undo_the_models_own_changes(self) -> None:
        """A backend may rightly rewrite buffers, as in folding, but may also have run the model."""
        before, self._buffers = self._buffers, BufferSnapshot(self.workload.module)
        if not before.changed():
            return
        with suppress(Exception), self.step.preparing():
            bind(self.workload.module, self.workload.inputs)()
        changed_by_calls = self._buffers.changed()
        self._buffers.restore()
        before.restore_places(changed_by_calls)
        self._buffers = BufferSnapshot(self.workload.module)

    @contextmanager
    def _charged(self) -> Iterator[None]:
        start = one_off.charged_clock()
        yield
        process.exit_if_forked()
        self.workload.device.synchronize()
        self._charged_seconds += one_off.charged_clock() - start

    def rewind(self) -> None:
        self.inputs.restore()
        self._buffers.restore()
        seeding.reseed()

    def _write_outputs(self, path: str) -> list[Message]:
        with self.step.running(), self.drawing:
            with self._charged():
                begun = self.step.begin_check()
            parts = self._finish_check(begun)
        process.exit_if_forked()
        self.workload.device.synchronize()
        return outputs.write(path, parts)

    def _finish_check(self, begun: Any) -> list[outputs.Part]:
        if self._recorder:
            gradients = self.step.gradients() if isinstance(self.step, TrainingStep) else {}
            return self._recorder.parts(begun, gradients)
        parts = self.step.finish_check(begun)
        if self.step.mode == "inference" and self.workload.kernel is None:
            parts += state.parts(
                self.workload,
                self._module_watch,
                self.inputs,
                sees_buffers=not self.backend.whole_graph,
            )
        return parts

    def first_call(self, outputs_file: str) -> Message:
        """Returns a PrepareReply, in which `random` says whether this call drew numbers."""
        self.rewind()
        random_state = seeding.state(self.workload.device)
        try:
            written = self._write_outputs(outputs_file)
        except RuntimeError as error:
            # From a compiler, the same words would be a bug to report.
            if not self.backend.compiles and _MISSING_KERNEL.search(str(error)):
                raise UnsupportedError(f"the device lacks this dtype: {error}") from error
            raise
        finally:
            self.step.end_check()
        self.inputs.note_mutations(compare_values=True)
        gc.collect()
        # Later collections need not look at all that the compiler has made. But a sweep's garbage
        # must stay within their reach.
        if self.workload.kernel is None:
            gc.freeze()
        return {
            "first_call_seconds": self._charged_seconds,
            "compiles": self.backend.compiles,
            "outputs": written,
            "module_changes": self._module_watch.changes(),
            "random": seeding.state(self.workload.device) != random_state,
        }

    def _jitter(self) -> list[TensorSnapshot]:
        weights = tensors.distinct(self.workload.module.parameters())
        snapshots = [TensorSnapshot(weight) for weight in weights]
        for seed, weight in enumerate(weights):
            if weight.is_floating_point():
                noise = tensors.pattern(weight.numel(), seed).view(weight.shape).to(weight)
                tensors.overwrite(weight, weight.detach() * (1 + _JITTER * noise))
        return snapshots

    def check(self, request: Message) -> Message:
        self.rewind()
        self._charged_seconds = 0.0
        jittered = self._jitter() if request.get("jitter") else []
        try:
            if request.get("vary_inputs"):
                self.workload.vary_inputs()
            written = self._write_outputs(request["outputs_file"])
            return {"outputs": written, "seconds": self._charged_seconds}
        finally:
            self.step.end_check()
            self.inputs.restore()
            for weight in jittered:
                weight.restore()

    def time(self, calls: int) -> Message:
        self.step.take_timings()
        is_kernel = self.workload.kernel is not None
        with self.step.running():
            sample = timing.sample(
                self.step.call, calls, self.workload.device, self.inputs, cold=is_kernel
            )
        return sample | self.step.take_timings()

    def observe(self, observer: Callable[[Callable[[], object]], Any]) -> Any:
        """Lets `observer` make untimed calls."""
        self.inputs.restore_mutated()
        with self.step.running():
            return observer(self.step.call)
