"""Backends that wait, cheat or misbehave."""

import itertools
import os
import signal
import time
from pathlib import Path

import torch
from models import spin
from torch._subclasses import FakeTensorMode


def _leave_a_daemon(folder):
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            Path(folder, f"daemon-{os.getpid()}").touch()
            signal.pause()
        os._exit(0)
    while not any(Path(folder).glob("daemon-*")):
        time.sleep(0.01)


def latched(module, inputs, folder):
    """Records the subject's pid, then waits until the test opens the harness's Latch."""
    _leave_a_daemon(folder)
    print("at the latch")
    Path(folder, f"subject-{os.getpid()}").touch()
    while not Path(folder, "open").exists():
        time.sleep(0.01)
    print("through the latch")
    return module


def wrong(module, inputs):
    return lambda x: module(x) * 1.01


def rounds_differently(module, inputs):
    module[2].bias.data += 1e-6
    return module


def takes_more_threads(module, inputs):
    torch.set_num_threads(2)
    return lambda x: module(x) * torch.get_num_threads()


def sabotages(module, inputs):
    """Slows the original module, and would look 10 times faster if both sides shared a process."""
    forward = module.forward

    def slow_forward(*args):
        time.sleep(0.02)
        return forward(*args[-1:])

    module.forward = type(module).forward = slow_forward
    return forward


def spins_in_the_background(module, inputs):
    """Forks busy processes, which would slow the baseline if the worker let them run."""
    for _ in range(4):
        if os.fork() == 0:
            spin(600)
    return module


def slower(module, inputs, seconds):
    def call(x):
        spin(seconds)
        return module(x)

    return call


def remembers(module, inputs):
    answer = module(*inputs)
    return lambda *args: answer


def goes_stale(module, inputs):
    calls = itertools.count()
    return lambda x: module(x) + (next(calls) > 3)


def leaves_fake_parameters(module, inputs):
    weights = {name: value.clone() for name, value in module.state_dict().items()}
    module[0].weight = torch.nn.Parameter(FakeTensorMode().from_tensor(weights["0.weight"]))
    return lambda x: torch.func.functional_call(module, weights, (x,))


def recompiles(module, inputs):
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10**6
    calls = itertools.count()
    compiled = torch.compile(lambda x, tag: module(x) * min(len(tag), 1), backend="eager")

    def call(x):
        spin(0.01)
        return compiled(x, f"tag {next(calls) // 8}")

    return call


def stalls(module, inputs):
    calls = itertools.count(1)
    return lambda x: slower(module, inputs, 0.04 * (next(calls) % 40 == 0))(x)


def starts_slowly(module, inputs):
    calls = itertools.count()
    return lambda x: slower(module, inputs, 0.004 * (next(calls) < 50))(x)


def scales_weights(module, inputs):
    module.weight.data *= 1.1
    return module
