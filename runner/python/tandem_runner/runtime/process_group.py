"""Starts a fake process group of one rank for a model that needs torch.distributed."""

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
_NEEDS_GROUP_ERROR = re.compile(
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
    # Importing this module registers the "fake" backend.
    fake = importlib.import_module("torch.testing._internal.distributed.fake_pg")
    distributed: Any = torch.distributed
    distributed.init_process_group("fake", store=fake.FakeStore(), rank=0, world_size=1)
    # Otherwise a model that starts its own group would fail, because a group already exists.
    distributed.init_process_group = lambda *args, **kwargs: None


def adapt(module: torch.nn.Module) -> None:
    """Turns off DistributedDataParallel's all-reduce, which fails on a fake group.

    A single rank needs no all-reduce.
    """
    for part in module.modules() if _started else ():
        if isinstance(part, torch.nn.parallel.DistributedDataParallel):
            hooks = importlib.import_module(_DEBUGGING_HOOKS)
            # This raises if the model has registered its own hook.
            with suppress(RuntimeError):
                part.register_comm_hook(None, hooks.noop_hook)


def run_with_fake_if_needed(attempt: Callable[[], _Result]) -> _Result:
    """Runs `attempt`, and runs it again with a fake group if it failed for lack of a group.

    The group is not started up front, because many models run different code when one exists.
    """
    try:
        return attempt()
    except Exception as error:
        if _started or not any(map(_NEEDS_GROUP_ERROR.search, errors.summaries(error))):
            raise
    _start()
    return attempt()
