"""Fixtures of the end-to-end tests."""

import os
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from gated_project import Project
from harness import Latch, Site


@pytest.fixture(scope="session")
def worker_cache(tmp_path_factory):
    """scripts/test shares one cache between its processes, as filling the cache takes long."""
    return Path(os.environ.get("TANDEM_TEST_CACHE") or tmp_path_factory.mktemp("cache"))


@pytest.fixture
def site(tmp_path, worker_cache):
    with closing(Site(tmp_path, worker_cache)) as site:
        yield site


@pytest.fixture(scope="session")
def service(tmp_path_factory, worker_cache):
    """A shared server and warm worker, for tests that do not stop or reconfigure either."""
    with closing(Site(tmp_path_factory.mktemp("service"), worker_cache)) as site:
        site.server = site.start_server()
        site.worker = site.start_worker("shared", f"--python=other={sys.executable}")
        yield site


@pytest.fixture
def public_folder():
    """A folder that other users can enter, unlike `tmp_path`."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def latch(tmp_path):
    latch = Latch(tmp_path / "latch")
    yield latch
    latch.open()


@pytest.fixture
def project(site, fakes):
    return Project(site, fakes)
