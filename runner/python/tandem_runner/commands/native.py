"""For `tandem doctor`: prints, as JSON, this PyTorch's native runner or why it has none.

Given the folder of the runner's sources, this first builds the runner if necessary.
"""

from __future__ import annotations

import json
import os
import signal
import sys
from pathlib import Path

import torch

from tandem_runner.errors import RunnerError
from tandem_runner.native.build import build
from tandem_runner.native.executable import CHOICE_VARIABLE, Executable, build_advice, cached_path


def _suitable() -> str:
    runner = Executable.find()
    runner.require_version(torch.__version__, "this is")
    if mismatch := runner.library_mismatch():
        raise RunnerError(mismatch)
    return runner.path


def _find_or_build(sources: str) -> str:
    try:
        return _suitable()
    except RunnerError as error:
        if not sources or (target := cached_path()) is None:
            raise
        if os.environ.get(CHOICE_VARIABLE):
            raise RunnerError(
                f"jobs would ignore a new build; unset {CHOICE_VARIABLE} first"
            ) from error
    build(Path(sources), target)
    return _suitable()


if __name__ == "__main__":
    # Exit through an exception, so that an interrupted build removes its temporary files.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        print(json.dumps({"path": _find_or_build(sys.argv[1])}))
    except (RunnerError, OSError) as error:
        # Drop the advice, because the doctor prints its own.
        print(json.dumps({"failure": str(error).removesuffix(f"; {build_advice()}")}))
