"""A fake --provision command, whose builds run fake_runner.py.

Usage: fake_provision.py FOLDER COMMIT DIR

FOLDER/commits.json, which FakeFleet.commit writes, says how each commit's build behaves. Each call
adds a line to FOLDER/builds.
"""

import json
import os
import shlex
import sys
import time
from pathlib import Path

folder, commit, target = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])
with (folder / "builds").open("a") as builds:
    call = {"commit": commit, "dir": str(target), "pid": os.getpid(), "uid": os.getuid()}
    builds.write(json.dumps(call | {"time": time.monotonic()}) + "\n")
print(f"building {commit}", flush=True)

described = folder / "commits.json"
about = json.loads(described.read_text()).get(commit, {}) if described.exists() else {}
runner = Path(__file__).with_name("fake_runner.py")
command = shlex.join([sys.executable, "-IS", str(runner), str(folder), "any", "", commit])
python = target / "bin/python"
python.parent.mkdir(parents=True)
python.write_text(f"#!/bin/sh\nexec {command}\n")
python.chmod(0o755)
(target / "ballast").write_bytes(os.urandom(about.get("bytes", 0)))

while about.get("held") and not any(
    (folder / name).exists() for name in ("release", f"release-{commit}")
):
    time.sleep(0.02)
if not about.get("builds", True):
    sys.exit(f"error: {commit} does not compile")
