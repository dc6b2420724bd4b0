"""Drives tandem, or its runner alone, on a simulated machine."""

import os
from pathlib import Path

from driver import Subject
from harness import Site

KNOWN_WORK = Path(__file__).with_name("samples") / "known_work.py"


def known(function):
    """Returns the name of a model in samples/known_work.py."""
    return f"file:{KNOWN_WORK}:{function}"


class SimulatedGpu(Site):
    """A site whose Python and nvidia-smi are the machine's, and whose batches ask for CUDA."""

    def __init__(self, folder, cache, machine):
        super().__init__(folder, cache)
        self.machine = machine
        del self.environment["CUDA_VISIBLE_DEVICES"]
        self.environment["PATH"] = f"{machine.bin}:{os.environ['PATH']}"
        self.environment["TANDEM_DEFAULT_PYTHON"] = str(machine.python)

    def batch(self, *arguments, **keys):
        return super().batch(*arguments, **{"devices": ["cuda"], **keys})

    def start_worker(self, name, *flags, device="cuda:0"):
        return self.start(
            "worker", "--server", self.address, f"--device={device}", f"--name={name}", *flags
        )


class GpuSubject(Subject):
    def load(self, **fields):
        return super().load(**{"device_kind": "cuda", **fields})


class Runner:
    """The subjects of one job, which share a fixture."""

    def __init__(self, server, machine, folder):
        self.server, self.machine, self._folder = server, machine, folder
        self._subjects = []

    def spawn(self, model, backend="eager", **fields):
        folder = self._folder / f"subject{len(self._subjects)}"
        self._subjects.append(GpuSubject(self.server, folder, model, backend, **fields))
        return self._subjects[-1]

    def close(self):
        for subject in self._subjects:
            subject.kill()


def timed_work(function):
    """Returns the name of a model or a backend in samples/timed_work.py."""
    return f"file:{KNOWN_WORK.with_name('timed_work.py')}:{function}"
