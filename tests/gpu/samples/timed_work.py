"""Models and backends whose time or memory on the simulated GPU is known."""

import time

import torch

CYCLES_PER_SECOND = 1_980_000_000
MIB = 1 << 20


def _keep_busy(seconds):
    torch.cuda._sleep(round(seconds * CYCLES_PER_SECOND))


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def _model_of(function):
    return lambda: (Function(function), (torch.randn(64),))


def _host_then_device(x):
    end = time.perf_counter() + 0.01
    while time.perf_counter() < end:
        pass
    _keep_busy(0.02)
    return x * 3


def _overwrite(x):
    _keep_busy(0.002)
    return x.mul_(2)


host_10ms_then_device_20ms = _model_of(_host_then_device)
overwrites_its_input = _model_of(_overwrite)


def adds_work(module, inputs, seconds, where):
    """Adds GPU work `where`: "main", "graph", or "side" for a stream that waits for no other."""
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        _keep_busy(seconds)

    def call(*arguments):
        result = module(*arguments)
        if where == "graph":
            graph.replay()
        else:
            with torch.cuda.stream(side if where == "side" else None):
                _keep_busy(seconds)
        return result

    return call


def launches_slowly(module, inputs):
    def call(*arguments):
        time.sleep(0.01)
        return module(*arguments)

    return call


def own_graph(module, inputs, copies_inputs=True):
    """Records a CUDA graph. A replay reads the recorded memory, so inputs must be copied there."""
    [static] = [tensor.clone() for tensor in inputs]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = module(static)
    calls = []

    def call(x):
        calls.append(None)
        if copies_inputs or len(calls) < 10:
            static.copy_(x)
        graph.replay()
        return output

    return call


def _take(mib, like):
    """Takes `mib` MiB in float32, and twice as much in the float64 reference."""
    return torch.empty(mib * MIB // 4, dtype=like.dtype, device=like.device)


class Rounds(torch.nn.Module):
    """Returns its input with a rounding error so large that only a reference can judge `exact`."""

    def __init__(self, weight_mib, scratch_mib, reference_mib):
        super().__init__()
        self.register_buffer("weights", torch.zeros(weight_mib * MIB // 4))
        self.scratch_mib, self.reference_mib = scratch_mib, reference_mib

    def forward(self, x, offset=1e5):
        _take(self.reference_mib // 2 if x.dtype == torch.float64 else self.scratch_mib, x)
        _keep_busy(0.002)
        return x + offset - offset


def _rounds(weight_mib=0, scratch_mib=0, reference_mib=None):
    sizes = weight_mib, scratch_mib, reference_mib or 2 * scratch_mib
    return lambda: (Rounds(*sizes), (torch.randn(64),))


# The percentages are of the 500 MiB card that test_memory_limits.py configures.
activations_take_40_percent = _rounds(scratch_mib=200)
weights_take_40_percent = _rounds(weight_mib=200)
only_the_reference_is_large = _rounds(scratch_mib=50, reference_mib=440)
takes_55_percent = _rounds(scratch_mib=275)


def exact(module, inputs):
    return lambda x: module(x, offset=0.0)


def needs_a_workspace(module, inputs, without):
    """Allocates 70% of the card. `without` says what to do if that fails: "fail" or "go on"."""
    try:
        _take(350, inputs[0])
    except torch.OutOfMemoryError:
        if without == "fail":
            raise RuntimeError("a library's call failed with status 2") from None
    return module
