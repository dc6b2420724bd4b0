"""Gives a model that turns out to need a process group a fake one, of which it is the one rank."""

from __future__ import annotations

import importlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import torch

from tandem_runner import errors

_Result = TypeVar("_Result")
_NEEDS_ONE = re.compile(
    r"process group has not been initialized|using env:// rendezvous"
    r"|^KeyError: '(LOCAL_RANK|RANK|WORLD_SIZE)'"
)
_DEBUGGING_HOOKS = "torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks"
_started = False


def is_fake() -> bool:
    return _started


def _start() -> None:
    global _started
    _started = True
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
    # Importing it registers the backend.
    fake = importlib.import_module("torch.testing._internal.distributed.fake_pg")
    distributed: Any = torch.distributed
    distributed.init_process_group("fake", store=fake.FakeStore(), rank=0, world_size=1)
    # A model that starts its own would now be told that there is one already.
    distributed.init_process_group = lambda *args, **kwargs: None


def adapt(module: torch.nn.Module) -> None:
    """DistributedDataParallel cannot read a fake group's answer, and one rank needs none."""
    for part in module.modules() if _started else ():
        if isinstance(part, torch.nn.parallel.DistributedDataParallel):
            hooks = importlib.import_module(_DEBUGGING_HOOKS)
            # It refuses a second hook, if the model has its own.
            with suppress(RuntimeError):
                part.register_comm_hook(None, hooks.noop_hook)


def faked_if_needed(attempt: Callable[[], _Result]) -> _Result:
    """Only on need, as a group's mere presence makes many models take other paths."""
    try:
        return attempt()
    except Exception as error:
        if _started or not any(map(_NEEDS_ONE.search, errors.summaries(error))):
            raise
    _start()
    return attempt()
