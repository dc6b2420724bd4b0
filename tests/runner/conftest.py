"""Starts one fork server for the session, and forks subjects from it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from driver import Server, Subject


@pytest.fixture(scope="session")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    server = Server(tmp_path_factory.mktemp("server"))
    yield server
    server.close()


@pytest.fixture
def spawn(server: Server, tmp_path: Path) -> Iterator[Callable[..., Subject]]:
    """Returns a function that forks a subject. A test's subjects share one job's fixture file."""
    subjects: list[Subject] = []

    def spawn_one(
        model: str, backend: str = "eager", name: str = "subject", **fields: Any
    ) -> Subject:
        folder = tmp_path / f"{name}{len(subjects)}"
        subjects.append(Subject(server, folder, model, backend, **fields))
        return subjects[-1]

    yield spawn_one
    for subject in subjects:
        subject.kill()
