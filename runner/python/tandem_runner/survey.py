"""What a few eager calls show about a model. A job's first subject makes them for all."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import torch

from tandem_runner import (
    legacy_profiler,
    new_inputs,
    outputs,
    process,
    process_group,
    seeding,
    summaries,
    tensors,
    variation,
)
from tandem_runner.call_state import INPUTS, CallState, root_of
from tandem_runner.channel import Message
from tandem_runner.steps.step import Step
from tandem_runner.workload import Workload

_TRIAL_SEED = 1
# With more inputs than this, trying each alone would take too long.
_MOST_INPUTS_TRIED_ALONE = 8


@dataclass
class Survey:
    # Whether a call draws random numbers.
    random: bool = False
    random_outside_pytorch: bool = False
    # The places of a CallState that are put back before each call.
    changing_state: list[str] = field(default_factory=list)
    output_types: list[str] = field(default_factory=list)
    # The places in `Step.data` that get new values in each timed call, and why others do not.
    inputs: list[int] = field(default_factory=list)
    fixed_inputs: str = ""
    one_signed_inputs: list[int] = field(default_factory=list)

    def describe(self) -> Message:
        """Fields of the PrepareReply."""
        return {
            "fixed_inputs": self.fixed_inputs,
            "has_one_signed_input": bool(self.one_signed_inputs),
        }


class _Surveyor:
    def __init__(self, workload: Workload, step: Step) -> None:
        self._workload, self._step = workload, step
        self._types: set[type] = set()
        self.survey = Survey()

    def _call(self) -> list[object]:
        """Returns the leaves of the outputs."""
        seeding.reseed()
        with self._step.running():
            named = self._step.outputs(self._step.call())
            found = [outputs.evaluate(name, value, self._types) for name, value in named]
        process.exit_if_forked()
        self._step.end_check()
        return [leaf for leaves in found for _, leaf in leaves]

    def find_state(self, initial: CallState) -> None:
        device = self._workload.device
        seeding.reseed()
        generators = seeding.state(device), seeding.other_state()
        self._call()
        self.survey.random = seeding.state(device) != generators[0]
        self.survey.random_outside_pytorch = seeding.other_state() != generators[1]
        self.survey.output_types = sorted(map(summaries.type_name, self._types))

        changes = initial.changes()
        roots = {INPUTS}
        if any(root_of(name) != INPUTS for name in changes):
            # What only the first call changes, such as a table made on demand, stays changed.
            for name in changes:
                if root_of(name) == INPUTS:
                    changes[name].restore()
            after_one_call = CallState(self._workload)
            self._call()
            again = after_one_call.changes()
            # Counters go back with the caches that they describe. Alone, they go on counting.
            if not after_one_call.holds_only_scalars([n for n in again if root_of(n) != INPUTS]):
                roots |= set(map(root_of, again))
        self.survey.changing_state = [name for name in changes if root_of(name) in roots]

    def _work(self, restore: Callable[[], None], chosen: list[int]) -> object:
        """What must not depend on the inputs' values: operators, shapes, and staying finite."""
        restore()
        fresh = new_inputs.NewInputs(self._step.data(), chosen)
        try:
            fresh.write(_TRIAL_SEED, 0)
            leaves, operators = legacy_profiler.operators(self._call)
            found = [
                tensors.stored_values(leaf)
                for leaf in leaves
                if isinstance(leaf, torch.Tensor) and _is_plain_float(leaf)
            ]
            return operators, len(leaves), [(t.shape, int(t.isfinite().sum())) for t in found]
        except Exception as error:
            process.exit_if_forked()
            return error
        finally:
            fresh.restore()

    def choose_inputs(self, initial: CallState) -> None:
        changes = initial.changes()
        changing = [changes[name] for name in self.survey.changing_state if name in changes]

        def restore() -> None:
            for place in changing:
                place.restore()

        restore()
        data = [tensor for tensor, _ in self._step.data()]
        self.survey.one_signed_inputs = variation.one_signed(self._workload.input_tensors)
        eligible = [i for i, tensor in enumerate(data) if new_inputs.is_ordinary_data(tensor)]
        # A model whose only input is a tensor of ones has no mask in it.
        eligible = eligible or [
            i for i, tensor in enumerate(data) if new_inputs.is_scalable(tensor)
        ]
        if not eligible:
            self.survey.fixed_inputs = "none of the inputs can be given other values"
            return
        expected = self._work(restore, [])
        chosen = eligible
        if self._work(restore, eligible) != expected:
            self.survey.fixed_inputs = "other input values are invalid, or change the model's work"
            alone = eligible if 1 < len(eligible) <= _MOST_INPUTS_TRIED_ALONE else []
            chosen = [place for place in alone if self._work(restore, [place]) == expected]
            if len(chosen) > 1 and self._work(restore, chosen) != expected:
                chosen = []
        self.survey.inputs = chosen


def _is_plain_float(tensor: torch.Tensor) -> bool:
    """Leaves out 8-bit floats, which few operators take."""
    return tensors.is_plain(tensor) and tensor.is_floating_point() and tensor.itemsize > 1


def _take(workload: Workload, step: Step, try_inputs: bool) -> Survey:
    step.bind(workload.module)
    surveyor = _Surveyor(workload, step)
    initial = CallState(workload)
    try:
        surveyor.find_state(initial)
        if try_inputs:
            surveyor.choose_inputs(initial)
    finally:
        step.end_check()
        initial.restore_all()
    return surveyor.survey


def read_or_take(workload: Workload, step: Step, *, try_inputs: bool) -> Survey:
    record = workload.beside_fixture("survey")
    if not record.exists():
        survey = Survey(fixed_inputs="the model does not run without a backend")
        # If the backend cannot run it either, the first call will say why.
        with suppress(Exception):
            survey = process_group.faked_if_needed(lambda: _take(workload, step, try_inputs))
        process.exit_if_forked()
        record.write_text(json.dumps(dataclasses.asdict(survey)))
    return Survey(**json.loads(record.read_text()))
