import os
from contextlib import closing

import pytest
from harness import Site


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Runs the test in the site's folder, without any TANDEM_ variables."""
    for name in [name for name in os.environ if name.startswith("TANDEM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.chdir(tmp_path)
    with closing(Site(tmp_path, tmp_path / "cache")) as site:
        yield site


@pytest.fixture
def client(site):
    import tandem  # Only the check_*.py files run where it is installed.

    site.server = site.start_server()
    with tandem.Client(site.address) as client:
        yield client
