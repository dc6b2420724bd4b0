"""Tests which tensors stay on the CPU. tests/gpu runs such models on a simulated GPU."""

import pytest
import torch
from tandem_runner.loading import placement
from tandem_runner.models.model import Model
from tandem_runner.tensor_utils import tensors


@pytest.mark.parametrize(
    ("needed", "error", "expected"),
    [
        ([], "", []),
        (["lengths"], "should be a 1D CPU int64 tensor", ["lengths"]),
        (["lengths", "splits"], "expected it to be on cpu", ["lengths", "splits"]),
        (["lengths"], "shapes cannot be multiplied", []),
        (["no candidate"], "expected it to be on cpu", []),
    ],
)
def test_only_the_tensors_that_a_call_needs_stay_on_the_cpu(needed, error, expected):
    def error_with(on_cpu):
        if "labels" in on_cpu:
            return "found at least two devices, cuda:0 and cpu"
        return "" if set(needed) <= set(on_cpu) else error

    assert placement.smallest_working_set(["labels", "lengths", "splits"], error_with) == expected


def test_a_trial_call_leaves_the_model_and_its_inputs_unchanged():
    class Changing(torch.nn.BatchNorm1d):
        def forward(self, x, lengths):
            calls.append(1)
            return super().forward(x.add_(1))

    calls = []
    x, lengths = torch.zeros(2, 3), torch.tensor([3, 2])
    model = Model(Changing(3), (x, lengths), 2)
    held = {"x": x, **tensors.registered(model.module)}
    assert placement.needed_on_cpu(model, held, tensors.CPU) == []
    assert calls == []
    assert placement.needed_on_cpu(model, held | {"lengths": lengths}, tensors.CPU) == []
    assert calls == [1]
    assert not x.any()
    assert not model.module.running_mean.any()
