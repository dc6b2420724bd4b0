"""The weights and inputs that all of a job's subjects share, as built: before any cast.

The file holds only a dict of plain tensors, which any version of PyTorch can read.
"""

from __future__ import annotations

import hashlib
import os

import torch

from tandem_runner import tensors
from tandem_runner.errors import InfraError, RunnerError


def write(path: str, named: dict[str, torch.Tensor]) -> str:
    """Returns a digest of the contents."""
    digest = hashlib.sha256()
    for name, tensor in named.items():
        digest.update(repr((name, tensor.dtype, tuple(tensor.shape))).encode())
        digest.update(tensors.raw_bytes(tensors.stored_values(tensor)))
    unfinished = f"{path}.{os.getpid()}"
    try:
        with open(unfinished, "wb") as file:
            torch.save({name: tensor.detach() for name, tensor in named.items()}, file)
        os.replace(unfinished, path)
    except OSError as error:
        raise InfraError(f"cannot store the model's weights: {error}") from error
    return digest.hexdigest()


def read_into(path: str, named: dict[str, torch.Tensor]) -> None:
    """Copies, so that no two subjects share a page and tied weights stay tied."""
    stored = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    if differing := sorted(stored.keys() ^ named.keys()):
        raise RunnerError(
            "the model is not the same in each of the job's processes: only some of them have "
            + ", ".join(differing[:5])
        )
    for name, tensor in named.items():
        source = stored[name]
        if (source.shape, source.dtype) == (tensor.shape, tensor.dtype):
            tensors.overwrite(tensor, source)
        else:
            tensor.data = source.clone()
