"""A fork server whose "xpu" only queues work, and does it when it is synchronised."""

import time

import torch
from tandem_runner import __main__, timing
from tandem_runner.program import Program
from tandem_runner.runtime import devices, installation

WORK_SECONDS = 0.01
_queue = []


def _synchronize():
    while _queue:
        _queue.pop(0)()


class _Model(torch.nn.Module):
    def forward(self):
        result = torch.zeros(1)
        torch.accelerator.launch(lambda: (time.sleep(WORK_SECONDS), result.fill_(1)))
        return result


class _Event:
    """A device event, which gets its time only when the queue runs up to it."""

    def __init__(self, device, enable_timing):
        self._time = None

    def query(self):
        return self._time is not None

    def synchronize(self):
        while self._time is None:
            _queue.pop(0)()

    def record(self):
        self._time = None
        torch.accelerator.launch(lambda: setattr(self, "_time", time.perf_counter()))

    def elapsed_time(self, end):
        return 1000 * (end._time - self._time)


class _SlowFlush:
    def zero_(self):
        torch.accelerator.launch(lambda: (print("flushed"), time.sleep(50 * WORK_SECONDS)))


def with_queued_work(module, inputs):
    def call(x):
        torch.accelerator.launch(lambda: time.sleep(WORK_SECONDS))
        return module(x)

    timing._flush_buffer = lambda device: _SlowFlush()
    return call


def build():
    return _Model(), ()


def with_backlog(module, inputs):
    """Queues a long job before each call, where the runner restores the model's state."""
    Program.restore_state = lambda _: torch.accelerator.launch(
        lambda: time.sleep(50 * WORK_SECONDS)
    )
    return module


if __name__ == "__main__":
    torch.Event = _Event
    torch.accelerator.launch = _queue.append
    torch.accelerator.synchronize = _synchronize
    torch.accelerator.is_available = lambda: True
    installation.device_kinds = lambda: ["cpu", "xpu"]
    devices.TORCH_TYPES["xpu"] = "cpu"
    __main__.main()
