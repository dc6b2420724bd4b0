"""A workload with a backend applied: what is checked and timed."""

from __future__ import annotations

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tandem_runner import backends, memory, outputs, pausing, process, seeding, timing
from tandem_runner.channel import Message
from tandem_runner.compiler import one_off
from tandem_runner.compiler.activity import CompilerActivity
from tandem_runner.errors import UnsupportedError
from tandem_runner.models.model import bind
from tandem_runner.module_watch import ModuleWatch
from tandem_runner.snapshots import BufferSnapshot, InputSnapshot
from tandem_runner.workload import Workload

_MISSING_KERNEL = re.compile(r"not implemented for '(Half|BFloat16|Double)'|Unsupported dtype \w+")


class Program:
    def __init__(self, workload: Workload, backend: Message) -> None:
        """Applies the backend."""
        self._workload = workload
        self._backend = backends.find(backend.get("backend", "eager"))
        self._inputs = InputSnapshot(workload.input_tensors)
        self._module_watch = ModuleWatch(workload.module)
        self._activity = CompilerActivity()
        self._first_call_seconds = 0.0

        options = backends.read_options(backend.get("options", {}))
        threads = torch.get_num_threads()
        seeding.reseed()
        with self._charged_to_first_call():
            function = self._backend.apply(workload.module, workload.inputs, options)
        # More threads than the baseline has would pass for a faster backend.
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        self._call = bind(function, workload.inputs)
        # Only now, since a backend may rightly rewrite buffers, as in folding a batch norm.
        self._buffers = BufferSnapshot(workload.module)

    @contextmanager
    def _charged_to_first_call(self) -> Iterator[None]:
        with self._workload.running():
            start = one_off.charged_clock()
            yield
            process.exit_if_forked()
            self._workload.device.synchronize()
            self._first_call_seconds += one_off.charged_clock() - start

    def _rewind(self) -> None:
        self._inputs.restore()
        self._buffers.restore()
        seeding.reseed()

    def first_call(self, outputs_file: str) -> Message:
        self._rewind()
        try:
            with self._charged_to_first_call():
                output = self._call()
        except RuntimeError as error:
            # From a compiler, the same words would be a bug to report.
            if not self._backend.compiles and _MISSING_KERNEL.search(str(error)):
                raise UnsupportedError(f"the device lacks this dtype: {error}") from error
            raise
        reply = {
            "first_call_seconds": self._first_call_seconds,
            "compiles": self._backend.compiles,
            "outputs": outputs.write(outputs_file, output),
            "module_changes": self._module_watch.changes(),
        }
        self._inputs.note_mutations(compare_values=True)
        # Later collections need not look at all that the compiler has made.
        del output
        gc.collect()
        gc.freeze()
        return reply

    def check(self, outputs_file: str, vary_inputs: bool) -> Message:
        self._rewind()
        try:
            if vary_inputs:
                self._workload.vary_inputs()
            with self._workload.running():
                output = self._call()
            process.exit_if_forked()
            self._workload.device.synchronize()
            return {"outputs": outputs.write(outputs_file, output)}
        finally:
            self._inputs.restore()

    def time(self, calls: int) -> Message:
        compilations = self._activity.compilations()
        with self._workload.running():
            sample = timing.sample(self._call, calls, self._workload.device, self._inputs)
        return {**sample, "compiled": self._activity.compilations() != compilations}

    def inspect(self, measure_memory: bool, check_pausable: bool) -> Message:
        reply: Message = {}
        if self._backend.must_capture:
            reply = {**self._activity.counts(), "fallback": self._activity.fallback()}
        elif self._backend.compiles and self._activity.compilations():
            reply = self._activity.counts()
        if measure_memory:
            self._inputs.restore_mutated()
            with self._workload.running():
                peak = memory.peak_bytes(self._workload, self._call)
            if peak is not None:
                reply["peak_memory_bytes"] = peak
        if check_pausable and not self._inputs.mutated:
            with self._workload.running():
                reply["pausable"] = pausing.is_pausable(self._call)
        return reply
