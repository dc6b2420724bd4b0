"""Starts the fork server, or tells the worker why this environment cannot have one."""

from __future__ import annotations

import os
import socket
import sys
import traceback

from tandem_runner.channel import Channel
from tandem_runner.cores import Cores

_WORKER_DESCRIPTOR = 3
_OLDEST_TORCH = (2, 8)


def _import_torch() -> str:
    """Returns what is wrong with PyTorch, if anything."""
    try:
        import torch
    except Exception as error:
        traceback.print_exc()
        return f"{sys.executable} cannot import PyTorch: {error}"
    if tuple(map(int, torch.__version__.split(".")[:2])) < _OLDEST_TORCH:
        oldest = ".".join(map(str, _OLDEST_TORCH))
        return f"{sys.executable} has PyTorch {torch.__version__}; tandem needs {oldest} or later"
    return ""


def main() -> None:
    os.set_inheritable(_WORKER_DESCRIPTOR, False)
    channel = Channel(socket.socket(fileno=_WORKER_DESCRIPTOR))
    # With -m, files in the working directory would shadow libraries.
    if sys.path[0] == os.getcwd():
        del sys.path[0]
    # Libraries ask on import whether CUDA is there; asked the usual way, forks could not use it.
    os.environ.setdefault("PYTORCH_NVML_BASED_CUDA_CHECK", "1")

    cores = Cores()
    if failure := _import_torch():
        channel.send({"failure": failure})
        sys.exit(1)
    cores.release()

    from tandem_runner.server import ForkServer

    ForkServer(channel, cores).serve()
    # Tearing PyTorch down takes a second and achieves nothing.
    os._exit(0)


if __name__ == "__main__":
    main()
