"""Runs the manual's commands for installing from source, exactly as they are written."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from elsewhere import BUILD_ENVIRONMENT, Host, verdicts
from harness import ROOT


def test_the_manual_installs_from_a_git_url(tmp_path):
    manual = (ROOT / "docs/install.md").read_text().partition("## From source")[2]
    commands = re.search(r"```sh\n(.*?)```", manual, re.DOTALL)[1]
    variables = {
        "URL": ROOT.as_uri(),
        "HOME": str(tmp_path),
        # Reuse this checkout's environments, compiler cache and npm settings.
        "TANDEM_CACHE_DIR": str(BUILD_ENVIRONMENT.parents[1]),
        "npm_config_userconfig": str(Path.home() / ".npmrc"),
    }
    subprocess.run(["bash", "-ec", commands], cwd=tmp_path, env=os.environ | variables, check=True)
    shutil.rmtree(tmp_path / "tandem")

    host = Host(tmp_path, tmp_path / ".local")
    host.activate(BUILD_ENVIRONMENT)
    assert verdicts(host.run("eager")) == [("ok", "pass")]
