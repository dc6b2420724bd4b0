"""Fixtures of several folders. Each of those has its own `site`."""

import pytest
from fake_fleet import FakeFleet


@pytest.fixture
def fakes(site):
    fakes = FakeFleet(site)
    yield fakes
    fakes.release()
