"""Finds the tensors that must stay on the CPU when a model runs on an accelerator.

Some operators need an argument on the CPU, such as the lengths of `pack_padded_sequence`.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Mapping, Sequence

import torch

from tandem_runner import process
from tandem_runner.models.model import Model, bind
from tandem_runner.state.call_state import CallState
from tandem_runner.tensor_utils import storages, tensors

_MAX_TRIALS = 32
_ASKS_FOR_CPU = re.compile(r"\bcpu\b", re.IGNORECASE)


def _unregistered(model: Model, held: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Returns `held` without parameters and buffers, which always move with their module."""
    registered = set(map(id, tensors.registered(model.module).values()))
    return {
        name: tensor
        for name, tensor in held.items()
        if id(tensor) not in registered
        and tensors.is_plain(tensor)
        and tensor.layout == torch.strided
    }


def left_on_cpu(model: Model, held: Mapping[str, torch.Tensor]) -> list[str]:
    """Returns the names of the tensors that a model built on its device has left on the CPU."""
    return [name for name, tensor in _unregistered(model, held).items() if tensor.is_cpu]


def smallest_working_set(
    names: Sequence[str], error_with: Callable[[Sequence[str]], str]
) -> list[str]:
    """Returns the smallest set of tensors that the model needs on the CPU.

    `error_with` calls the model with the given tensors on the CPU, and returns its error or "". If
    no set works, the result is empty, and the job's first call reports the error.
    """
    if not names or not _ASKS_FOR_CPU.search(error_with([])):
        return []
    sizes = range(1, len(names) + 1)
    choices = (choice for size in sizes for choice in itertools.combinations(names, size))
    working = (c for c in itertools.islice(choices, _MAX_TRIALS) if not error_with(c))
    return list(next(working, ()))


def move(named: Mapping[str, torch.Tensor], device: torch.device) -> None:
    storages.convert(((tensor, tensor.dtype) for tensor in named.values()), device)


def needed_on_cpu(
    model: Model, held: Mapping[str, torch.Tensor], device: torch.device
) -> list[str]:
    """Finds the tensors needed on the CPU by trial calls, and leaves the model unchanged.

    The model must be wholly on `device`. Only integer scalars and vectors are tried, so a model
    with none is not called.
    """
    candidates = {
        name: tensor
        for name, tensor in _unregistered(model, held).items()
        if tensor.dtype in (torch.int32, torch.int64) and tensor.ndim <= 1
    }

    def error_with(names: Sequence[str]) -> str:
        chosen = {name: candidates[name] for name in names}
        move(chosen, tensors.CPU)
        before = CallState(model.module, model.inputs)
        try:
            with torch.no_grad():
                bind(model.module, model.inputs)()
            return ""
        except Exception as error:
            return repr(error)
        finally:
            process.exit_if_forked()
            before.restore_all()
            move(chosen, device)

    return smallest_working_set(list(candidates), error_with)
