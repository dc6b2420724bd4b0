"""Fixtures that several test folders share. Each folder defines its own `site`."""

import pytest
from fake_fleet import FakeFleet

# tests/gpu needs CUDA builds of PyTorch, which `scripts/check-full gpu` installs.
collect_ignore = ["gpu"]


@pytest.fixture
def fakes(site):
    fakes = FakeFleet(site)
    yield fakes
    fakes.release()
