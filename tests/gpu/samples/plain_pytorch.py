"""Experiments on the simulated GPU, with no tandem code. test_simulator.py judges their results.

Each line of standard input is a function's name and arguments, in JSON. The function runs in a
fork. The answer is a line of JSON and then the line "ended", or else the line "failed".
"""

import copy
import json
import os
import resource
import signal
import subprocess
import sys
import time
import traceback

import torch
from known_work import CYCLES_PER_SECOND, work
from torch import nn

MIB = 1 << 20


def sleep(seconds):
    torch.cuda._sleep(round(seconds * CYCLES_PER_SECOND))


def host_seconds(function):
    """Returns the shortest of ten times, because a busy host can only add time."""
    times = []
    for _ in range(10):
        torch.cuda.synchronize()
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def event_seconds(function):
    """Times `function` with events, behind a sleep that hides the host's launch time."""
    head_start = 0.01
    while True:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda.synchronize()
        sleep(head_start)
        start.record()
        function()
        end.record()
        was_ahead = not start.query()
        end.synchronize()
        if was_ahead:
            return start.elapsed_time(end) / 1000
        head_start *= 2


def error_of(function):
    try:
        function()
    except RuntimeError as error:
        return str(error)
    return ""


def captured(function):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function()
    return graph, result


def time_with_waits(seconds):
    x = torch.ones(1, device="cuda")
    pinned = torch.ones(1).pin_memory()

    def wait_for_event():
        torch.cuda.current_stream().record_event().synchronize()

    waits = {
        "nothing": lambda: None,
        "operator": lambda: x + x,
        "non-blocking copy": lambda: pinned.copy_(x, non_blocking=True),
        "other stream": torch.cuda.Stream().synchronize,
        "device": torch.cuda.synchronize,
        "stream": torch.cuda.current_stream().synchronize,
        "event": wait_for_event,
        "item": x.item,
        "copy to host": x.cpu,
        "copy to device": pinned.cuda,
        "nonzero": x.nonzero,
    }
    return {
        name: host_seconds(lambda wait=wait: (sleep(seconds), wait()))
        for name, wait in waits.items()
    }


def query_while_busy():
    stream = torch.cuda.current_stream()
    before = stream.record_event()
    sleep(3600)
    after = stream.record_event()
    return {
        "earlier event": before.query(),
        "later event": after.query(),
        "stream": stream.query(),
        "other stream": torch.cuda.Stream().query(),
    }


def time_work(seconds, stream):
    x = torch.ones(8, device="cuda")
    graph, _ = captured(lambda: work(x, seconds, stream))
    return {
        "events": event_seconds(lambda: work(x, seconds, stream)),
        "synchronized": host_seconds(lambda: (work(x, seconds, stream), torch.cuda.synchronize())),
        "graph": event_seconds(graph.replay),
    }


def time_two_streams(main_seconds, side_seconds):
    def both():
        main, side = torch.cuda.current_stream(), torch.cuda.Stream()
        side.wait_stream(main)
        sleep(main_seconds)
        with torch.cuda.stream(side):
            sleep(side_seconds)
        main.wait_stream(side)

    return [event_seconds(both), event_seconds(captured(both)[0].replay)]


def time_kernels():
    x = torch.ones(MIB, device="cuda")
    buffer = torch.empty(512 * MIB, dtype=torch.int8, device="cuda")
    buffer[::MIB] = 1
    return {
        "negate 4 MiB": event_seconds(x.neg),
        "flush": event_seconds(buffer.zero_),
        "flush on the host": host_seconds(buffer.zero_),
        "left after the flush": buffer[::MIB].sum().item(),
    }


def replay_values():
    x, count = torch.zeros(3, device="cuda"), torch.zeros((), device="cuda")
    graph, (y, noise) = captured(lambda: (x * 2 + count.add_(1), torch.rand(3, device="cuda")))
    values = {"count after capture": count.item(), "y": [], "noise": []}
    for start in (0, 10):
        x.copy_(torch.arange(start, start + 3))
        graph.replay()
        values["y"].append(y.tolist())
        values["noise"].append(noise.tolist())
    return values


def capture_wrongly(fault):
    x = torch.ones(1, device="cuda")

    def leave_side_stream():
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            sleep(0.001)

    return error_of(lambda: captured({"item": x.item, "side stream": leave_side_stream}[fault]))


def draw_numbers():
    state, host_state = torch.cuda.get_rng_state(), torch.get_rng_state()
    first, second = (torch.rand(4, device="cuda").tolist() for _ in range(2))
    torch.cuda.set_rng_state(state)
    again = torch.rand(4, device="cuda").tolist()
    return [first, second, again, torch.equal(host_state, torch.get_rng_state())]


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTM(8, 8), nn.GRU(8, 8)

    def forward(self, x):
        return self.gru(self.lstm(x)[0])[0]


def differences_from_cpu(kind):
    """Returns the largest difference in each output, weight and buffer after two training steps."""
    torch.manual_seed(0)
    layers, x = {
        "convolution": (
            [nn.Conv2d(4, 4, 3, groups=4), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)],
            torch.randn(2, 4, 8, 8),
        ),
        "attention": (
            [nn.Embedding(9, 8), nn.TransformerEncoderLayer(8, 2, 16, 0.0), nn.RMSNorm(8)],
            torch.randint(9, (5, 2)),
        ),
        "recurrent": ([Recurrent()], torch.randn(5, 2, 8)),
    }[kind]

    def train(device):
        model = copy.deepcopy(nn.Sequential(*layers)).to(device)
        weights = list(model.parameters())
        for _ in range(2):
            output = model(x.to(device))
            gradients = torch.autograd.grad(output.sin().sum(), weights)
            with torch.no_grad():
                torch._foreach_add_(weights, gradients, alpha=-0.1)
        return {"output": output, **model.state_dict()}

    expected, found = train("cpu"), train("cuda")
    return {name: (found[name].cpu() - expected[name]).abs().max().item() for name in expected}


def mix_devices():
    return error_of(lambda: torch.ones(2, device="cuda") + torch.ones(2))


def run_cuda_only_kernel():
    x = torch.ones(1, 1, 4, 4, device="cuda")
    return error_of(lambda: torch.ops.aten._conv_depthwise2d(x, x, [4, 4], None, *[[1, 1]] * 3))


def allocate(mebibytes):
    return torch.empty(mebibytes * MIB, dtype=torch.int8, device="cuda")


def allocate_beside_other_process(theirs, ours):
    reader, writer = os.pipe()
    if (other := os.fork()) == 0:
        try:
            allocate(theirs)
            os.write(writer, b".")
            signal.pause()
        finally:
            os._exit(1)
    os.close(writer)
    os.read(reader, 1)
    free, total = torch.cuda.mem_get_info()
    listed = subprocess.check_output(["nvidia-smi", "--query-compute-apps=pid"], text=True)
    beside = error_of(lambda: allocate(ours))
    os.kill(other, signal.SIGKILL)
    os.waitpid(other, 0)
    resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "free": free // MIB,
        "total": total // MIB,
        "both are listed": set(map(int, listed.split())) == {other, os.getpid()},
        "beside": beside,
        "alone": error_of(lambda: allocate(ours)),
        "resident MiB": (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - resident) >> 10,
    }


def fork_can_use_cuda(question, variables):
    os.environ.update(variables)
    assert getattr(torch.cuda, question)()
    if (child := os.fork()) == 0:
        os._exit(1 if error_of(lambda: torch.ones(1, device="cuda")) else 0)
    return os.waitpid(child, 0)[1] == 0


def describe_devices(mask):
    os.environ["CUDA_VISIBLE_DEVICES"] = mask
    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    return [[card.name, f"GPU-{card.uuid}"] for card in cards]


def serve():
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        if (child := os.fork()) == 0:
            try:
                print(json.dumps(globals()[name](*arguments)), flush=True)
                os._exit(0)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        print("failed" if os.waitpid(child, 0)[1] else "ended", flush=True)


if __name__ == "__main__":
    serve()
