"""Fixtures that build and unpack the archive. Only scripts/check-full runs these tests."""

import subprocess
from pathlib import Path

import pytest
from elsewhere import Host
from harness import ROOT


@pytest.fixture(scope="session")
def archive(tmp_path_factory):
    command = [ROOT / "scripts/package", tmp_path_factory.mktemp("dist")]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return Path(output.splitlines()[-1])


@pytest.fixture(scope="session")
def top(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked") / "a folder"
    folder.mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    [top] = folder.iterdir()
    return top


@pytest.fixture
def host(tmp_path, top):
    return Host(tmp_path, top)
