"""How soon, and in how much memory, is input past each stated limit refused?"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from service import BINARY, print_header, print_row

MOST_SECONDS = 1
MOST_MEGABYTES = 200

BATCH = ("run", "--dry-run", "{}")
OVERRIDES = ("run", "--dry-run", "--model=a", "--overrides={}")
EXPECTATIONS = ("gate", "batch", "--expected={}")


@dataclass(frozen=True)
class Case:
    name: str
    # {} stands for the file.
    command: tuple[str, ...]
    make: Callable[[], str]
    # Of the message, so that a refusal for another reason does not count.
    words: str
    file: str = "input.yaml"


def names(count: int, prefix: str = "") -> str:
    return "[" + ",".join(f"{prefix}{number:x}" for number in range(count)) + "]"


def alias_bomb() -> str:
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 12)]
    return f"models: a\nbackends: {{backend: b, options: {{l0: &l0 x, {', '.join(levels)}}}}}"


def merge_bomb() -> str:
    levels = [f"- &l{n} {{<<: [{', '.join([f'*l{n - 1}'] * 10)}]}}" for n in range(1, 12)]
    return "\n".join(["- &l0 {reason: x}", *levels])


def billion_jobs() -> str:
    return f"models: {names(1000)}\nbackends: {names(1000)}\nrepeats: 1000"


def described_models() -> str:
    models = [{"model": f"{number:x}"} for number in range(30_000)]
    return json.dumps({"models": models, "repeats": 100_000})


CASES = [
    Case("a batch of 8 MiB", BATCH, lambda: "#" * 2**23, "limit of 1 MiB"),
    Case("an alias bomb", BATCH, alias_bomb, "aliases"),
    Case("a bomb of merges", OVERRIDES, merge_bomb, "aliases"),
    Case("a million brackets", BATCH, lambda: "[" * 10**6, "values"),
    Case("99,000 brackets", BATCH, lambda: "[" * 99_000, "nested"),
    Case("half a million values", BATCH, lambda: "[" + "a," * 500_000 + "]", "values"),
    Case("a billion jobs", BATCH, billion_jobs, "1000000000 jobs"),
    Case("99,000 models, twice", BATCH, lambda: f"models: {names(99_000)}\nrepeats: 2", "jobs"),
    Case("three billion jobs of described models", BATCH, described_models, "jobs"),
    Case(
        "40,000 globs on 40,000 models",
        BATCH,
        lambda: f"models: {names(40_000)}\nexclude: {names(40_000, 'x')}",
        "globs",
    ),
    Case(
        "30,000 overrides of 100,000 jobs",
        BATCH,
        lambda: "models: a\nrepeats: 100000\noverrides:\n" + "- skip: true\n" * 30_000,
        "overrides",
    ),
    Case("expectations of 8 MiB", EXPECTATIONS, lambda: "#" * 2**23, "limit of 1 MiB"),
    Case("a bomb of merges in expectations", EXPECTATIONS, merge_bomb, "aliases"),
]


def measure(case: Case, folder: Path) -> tuple[float, float]:
    """Returns the seconds and the peak megabytes."""
    (folder / case.file).write_text(case.make())
    arguments = [word.replace("{}", case.file) for word in case.command]
    start = time.monotonic()
    with subprocess.Popen(
        [BINARY, *arguments, "--db=db"], cwd=folder, stderr=subprocess.PIPE, text=True
    ) as process:
        message = process.stderr.read() if process.stderr else ""
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != 2 or case.words not in message:
        raise SystemExit(f"{case.name} was not refused for the right reason: {message}")
    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    print_header("input", "refused in", "peak memory")
    missed = False
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            seconds, megabytes = measure(case, Path(folder))
        print_row(case.name, f"{seconds:.2f} s", f"{megabytes:.0f} MB")
        missed |= seconds > MOST_SECONDS or megabytes > MOST_MEGABYTES
    sys.exit(missed)


if __name__ == "__main__":
    main()
