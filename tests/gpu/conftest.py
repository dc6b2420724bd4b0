"""Fixtures for the simulated GPU. A test that uses one runs once for each PyTorch.

$TANDEM_CUDA_PYTHONS lists the PyTorch versions as NAME=PREFIX, where PREFIX is a virtual
environment with a CUDA build. `scripts/check-full gpu` installs them and sets the variable.
"""

import os
import re
from contextlib import closing
from pathlib import Path

import pytest
from driver import Server
from simulated_gpu import Runner, SimulatedGpu
from simulator.build import build
from simulator.machine import Machine

_PREFIXES = dict(re.findall(r"(\S+?)=(.+?)(?=\s+\S+=|\s*$)", os.getenv("TANDEM_CUDA_PYTHONS", "")))


@pytest.fixture(scope="session", params=_PREFIXES or [None])
def pytorch(request):
    """The simulator, built for one PyTorch."""
    if request.param is None:
        pytest.exit("These tests need CUDA builds of PyTorch. Run `scripts/check-full gpu`.", 2)
    return build(Path(_PREFIXES[request.param]))


@pytest.fixture(scope="session")
def worker_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def machine(pytorch, tmp_path):
    """A simulated machine that no other test shares."""
    return Machine(tmp_path / "machine", pytorch)


@pytest.fixture
def gpu(machine, tmp_path, worker_cache):
    """A site on `machine`. Each command starts its own worker, which imports PyTorch again."""
    with closing(SimulatedGpu(tmp_path, worker_cache, machine)) as gpu:
        yield gpu


@pytest.fixture(scope="session")
def _service(pytorch, tmp_path_factory, worker_cache):
    folder = tmp_path_factory.mktemp("service")
    with closing(SimulatedGpu(folder, worker_cache, Machine(folder / "machine", pytorch))) as gpu:
        gpu.server = gpu.start_server()
        gpu.worker = gpu.start_worker("shared")
        yield gpu


@pytest.fixture
def warm_gpu(_service):
    """A shared server and worker. The worker has already detected its GPU."""
    _service.machine.configure()
    return _service


@pytest.fixture(scope="session")
def _fork_server(pytorch, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    machine = Machine(folder / "machine", pytorch)
    with closing(Server(folder, python=machine.python)) as server:
        yield server, machine


@pytest.fixture
def runner(_fork_server, tmp_path):
    """Forks the subjects of one job from a fork server that tests share."""
    server, machine = _fork_server
    machine.configure()
    with closing(Runner(server, machine, tmp_path)) as runner:
        yield runner
