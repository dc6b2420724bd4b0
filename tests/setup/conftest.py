"""Fixtures of the tests of ./tandem and scripts/setup."""

import signal
from collections.abc import Iterator
from pathlib import Path

import pytest
from sandbox import Sandbox

DEADLINE_SECONDS = 120


@pytest.fixture(autouse=True)
def deadline() -> Iterator[None]:
    """Turns a wait that never ends into a failure."""
    previous = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("the test is stuck"))
    signal.alarm(DEADLINE_SECONDS)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, previous)


@pytest.fixture
def bare_machine(tmp_path: Path) -> Iterator[Sandbox]:
    sandbox = Sandbox(tmp_path)
    yield sandbox
    sandbox.close()


@pytest.fixture
def machine(bare_machine: Sandbox) -> Sandbox:
    bare_machine.install("micromamba")
    return bare_machine
