"""Changes input values for untimed checks, identically in every subject and PyTorch version."""

from __future__ import annotations

import torch

from tandem_runner.checking import new_inputs
from tandem_runner.tensor_utils import tensors

_SCALE = 0.75


def _reversed(tensor: torch.Tensor) -> torch.Tensor:
    """Reverses the elements. This permutation keeps triangular and symmetric matrices valid."""
    flat = tensors.dense(tensor).cpu().view(-1)
    return flat[torch.arange(flat.numel() - 1, -1, -1)].view(tensor.shape)


def _is_ascending(tensor: torch.Tensor) -> bool:
    flat = tensor.flatten().long()
    return bool((flat[1:] >= flat[:-1]).all())


def vary(inputs: list[torch.Tensor], job_dtypes: list[torch.dtype]) -> None:
    """Changes inputs in index. Rounding to `job_dtypes` gives the reference the same values."""
    strided = [
        (tensors.unexpanded(tensor), dtype)
        for tensor, dtype in zip(inputs, job_dtypes)
        if tensor.layout == torch.strided
    ]
    changes = [
        (tensor, _reversed(tensor).to(dtype) * _SCALE)
        for tensor, dtype in strided
        if dtype.is_floating_point or dtype.is_complex
    ]
    integers = [t for t, dtype in strided if not (dtype.is_floating_point or dtype.is_complex)]
    # Ascending integers may be offsets or positions, which are valid only in that order.
    changes += [(tensor, _reversed(tensor)) for tensor in integers if not _is_ascending(tensor)]
    changes = changes or [(tensor, _reversed(tensor)) for tensor in integers]
    for tensor, values in changes:
        tensors.overwrite(tensor, values)


def one_signed(inputs: list[torch.Tensor]) -> list[int]:
    """Returns the indexes of inputs with one sign, on which a missing ReLU would go unnoticed."""
    return [
        index
        for index, tensor in enumerate(inputs)
        if tensor.is_floating_point()
        and new_inputs.is_ordinary_data(tensor)
        and (tensor.min() >= 0 or tensor.max() <= 0)
    ]


def mix_signs(inputs: list[torch.Tensor]) -> None:
    for tensor in map(tensors.unexpanded, inputs):
        signs = 1 - 2 * (torch.arange(tensor.numel(), device=tensor.device) % 2)
        tensor.mul_(signs.view(tensor.shape))
