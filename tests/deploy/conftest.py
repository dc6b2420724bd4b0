"""Fixtures of the deployment tests, which need extra programs and run in scripts/check-full."""

import os
from contextlib import closing

import pytest
from harness import Site


@pytest.fixture(scope="session", autouse=True)
def _isolated():
    # Set by scripts/lib/isolation.sh.
    if not os.environ.get("ISOLATED"):
        pytest.exit("run this through scripts/check-full, which gives it a network of its own")


@pytest.fixture
def site(tmp_path):
    with closing(Site(tmp_path, tmp_path / "cache")) as site:
        yield site
