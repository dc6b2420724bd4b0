"""Starts the fork server, or runs the module of `commands` that the first argument names."""

from __future__ import annotations

import os
import runpy
import socket
import sys
import traceback

from tandem_runner.channel import Channel
from tandem_runner.pre_import import Cores, Restarter

_WORKER_DESCRIPTOR = 3
_MIN_TORCH_VERSION = (2, 8)
_NEEDED = "tandem needs PyTorch {}.{} or later".format(*_MIN_TORCH_VERSION)


def _import_torch() -> str:
    """Imports PyTorch. Returns the reason if PyTorch is unusable, and otherwise ""."""
    try:
        import torch
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            return f"it has no PyTorch, and {_NEEDED}"
        traceback.print_exc()
        return f"it cannot import PyTorch: {error}"
    if tuple(map(int, torch.__version__.split(".")[:2])) < _MIN_TORCH_VERSION:
        return f"it has PyTorch {torch.__version__}, but {_NEEDED}"
    return ""


def _run_module(name: str) -> None:
    if failure := _import_torch():
        sys.exit(f"tandem: {sys.executable} cannot run jobs: {failure}")
    runpy.run_module(f"tandem_runner.commands.{name}", run_name="__main__", alter_sys=True)


def _serve() -> None:
    os.set_inheritable(_WORKER_DESCRIPTOR, False)
    channel = Channel(socket.socket(fileno=_WORKER_DESCRIPTOR))
    # Libraries check for CUDA on import. The default check would make CUDA unusable in forks.
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")

    cores, restarter = Cores(), Restarter()
    if failure := _import_torch():
        channel.send({"failure": failure})
        sys.exit(1)
    cores.release()

    from tandem_runner.fork_server.server import ForkServer

    ForkServer(channel, cores, restarter).serve()
    # Tearing PyTorch down takes a second and achieves nothing.
    os._exit(0)


def main() -> None:
    # With -m, files in the working directory would shadow libraries.
    if sys.path[0] == os.getcwd():
        del sys.path[0]
    if sys.argv[1:]:
        _run_module(sys.argv.pop(1))
    else:
        _serve()


if __name__ == "__main__":
    main()
