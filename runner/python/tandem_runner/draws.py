"""Makes the float64 reference of a random model draw the numbers that the job's dtype does.

Other numbers would pass for the baseline's rounding error, and excuse any of the candidate's.
"""

from __future__ import annotations

import re
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

_DRAWS = re.compile(
    r"aten\.(randn?(_like)?|normal|log_normal|uniform|bernoulli|exponential|cauchy|geometric"
    r"|poisson|multinomial|native_dropout)_?\."
)


def _converted(value: Any, source: torch.dtype, target: torch.dtype) -> Any:
    if isinstance(value, torch.Tensor) and value.dtype == source:
        return value.to(target)
    return target if value is source else value


class NarrowDraws(TorchDispatchMode):
    """Draws random numbers in the job's dtype, so that the float64 reference gets the same ones.

    Different numbers would look like a large rounding error of the baseline, and the tolerance
    would then let any error of the candidate pass.
    """

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._dtype = dtype

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = (args, kwargs or {})
        if not _DRAWS.match(str(func)):
            return func(*given[0], **given[1])
        narrow = tree_map(lambda value: _converted(value, torch.float64, self._dtype), given)
        drawn = func(*narrow[0], **narrow[1])
        if func.overloadpacket.__name__.endswith("_"):
            return args[0].copy_(drawn)
        return tree_map(lambda value: _converted(value, self._dtype, torch.float64), drawn)
