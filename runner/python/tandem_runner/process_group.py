"""Gives a model that turns out to need a process group a fake one, of which it is the one rank."""

from __future__ import annotations

import importlib
import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from tandem_runner import errors

_Result = TypeVar("_Result")
_NEEDS_ONE = re.compile(
    r"process group has not been initialized|using env:// rendezvous"
    r"|^KeyError: '(LOCAL_RANK|RANK|WORLD_SIZE)'"
)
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


def faked_if_needed(attempt: Callable[[], _Result]) -> _Result:
    """Only on need, as a group's mere presence makes many models take other paths."""
    try:
        return attempt()
    except Exception as error:
        if _started or not any(map(_NEEDS_ONE.search, errors.summaries(error))):
            raise
    _start()
    return attempt()
