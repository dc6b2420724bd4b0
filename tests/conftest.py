"""Fixtures of several folders. Each of those has its own `site`."""

import pytest
from fake_fleet import FakeFleet

# It needs CUDA builds of PyTorch, which `scripts/check-full gpu` installs.
collect_ignore = ["gpu"]


@pytest.fixture
def fakes(site):
    fakes = FakeFleet(site)
    yield fakes
    fakes.release()
