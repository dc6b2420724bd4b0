"""Tests the provision script that the manual recommends, on a typical published package."""

import os
import subprocess
import sys
from zipfile import ZipFile

from harness import ROOT

PYPROJECT = """
[build-system]
requires = ["rare-backend >= 1", "torch==0.1"]
build-backend = "rare_backend"

[project]
name = "mine"
version = "1"
"""


def test_a_missing_build_tool_is_fetched_and_pytorch_is_kept(tmp_path):
    with ZipFile(tmp_path / "rare_backend-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("rare_backend.py", "from setuptools.build_meta import *\n")
        info = "rare_backend-1.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: rare-backend\nVersion: 1")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr(f"{info}/RECORD", "")
    repository, build = tmp_path / "repository", tmp_path / "build"
    repository.mkdir()
    (repository / "pyproject.toml").write_text(PYPROJECT)
    (repository / "mine.py").write_text("print('built')\n")
    git = ["git", "-C", repository, "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for arguments in ("init -q", "add .", "commit -q -m first", "tag v1"):
        subprocess.run([*git, *arguments.split()], check=True)

    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)}
    subprocess.run(
        [ROOT / "examples/provision/git-checkout.sh", repository, "v1", build],
        env=os.environ | offline | {"TANDEM_DEFAULT_PYTHON": sys.executable},
        check=True,
    )
    assert subprocess.check_output([build / "bin/python", "-c", "import mine"]) == b"built\n"


def test_a_commit_that_cannot_be_fetched_is_not_to_blame(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "repository"], check=True)
    script = ROOT / "examples/provision/git-checkout.sh"
    done = subprocess.run([script, tmp_path / "repository", "a" * 40, tmp_path / "b"], check=False)
    assert done.returncode == os.EX_TEMPFAIL
