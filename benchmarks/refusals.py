"""Measures the time and memory that tandem takes to refuse input beyond each stated limit."""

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

from service import BINARY, print_header, print_row, write_fake_python

MAX_SECONDS = 1
MAX_MEGABYTES = 200

BATCH = ("run", "--dry-run", "{}")
OVERRIDES = ("run", "--dry-run", "--model=a", "--overrides={}")
EXPECTATIONS = ("gate", "batch", "--expected={}")
IMPORT = ("import", "{}")
# The fake runner replies with the contents of the file "reply".
JOB = ("run", "--model=fake/garbled", "--backend=eager", "--python=default=./python")


@dataclass(frozen=True)
class Case:
    name: str
    # The arguments for tandem, in which {} stands for the input file.
    command: tuple[str, ...]
    make: Callable[[], str]
    # Text that the error must contain, so that a refusal for another reason does not count.
    expected_text: str
    file: str = "input.yaml"
    status: int = 2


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


def imported(name: str, make: Callable[[], str], expected_text: str) -> Case:
    return Case(name, IMPORT, make, expected_text, file="results")


def replied(name: str, make: Callable[[], str], expected_text: str) -> Case:
    return Case(name, JOB, make, expected_text, file="reply", status=1)


def metrics_of_one_run() -> str:
    note = {"note": "x" * 500_000}
    metrics = [{"name": f"m{n}", "benchmark_values": [1], "extra_info": note} for n in range(16)]
    return "\n".join(json.dumps({"model": {"name": "a"}, "metric": each}) for each in metrics)


def long_key_of_many_parts() -> str:
    parts = {f"{number:x}": 1 for number in range(40_000)}
    return json.dumps({"model": "a", "status": "ok", "x" * 500_000: parts})


def tensor_of(shape: list[int]) -> str:
    output = {"name": "output", "dtype": "float32", "shape": shape}
    return json.dumps({"prepare": {"outputs": [output]}})


CASES = [
    Case("a batch of 8 MiB", BATCH, lambda: "#" * 2**23, "limit of 1 MiB"),
    Case("an alias bomb", BATCH, alias_bomb, "aliases"),
    Case("a bomb of merges", OVERRIDES, merge_bomb, "aliases"),
    Case("a million brackets", BATCH, lambda: "[" * 10**6, "values"),
    Case("99,000 brackets", BATCH, lambda: "[" * 99_000, "nested"),
    Case("half a million values", BATCH, lambda: "[" + "a," * 500_000 + "]", "values"),
    Case("90,000 empty documents", BATCH, lambda: "---\n" * 90_000, "documents"),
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
    imported("a row of 8 MiB", lambda: "name,accuracy\n" + "x" * 2**23, "1 MiB"),
    imported("an open quote before 8 MiB", lambda: 'name,accuracy\n"' + "x\n" * 2**22, "1 MiB"),
    imported("eight million cells", lambda: "name,accuracy\n" + "," * 2**23, "cells"),
    imported("a JSON record of 8 MiB", lambda: json.dumps({"model": "x" * 2**23}), "1 MiB"),
    imported("JSON nested a million deep", lambda: '{"a":' * 10**6, "nested"),
    imported("8 MB of metrics for one row", metrics_of_one_run, "1 MiB"),
    imported("a 500 kB key with 40,000 parts", long_key_of_many_parts, "1 MiB"),
    replied("a runner's reply of 16 MiB", lambda: " " * 2**24, "8 MiB"),
    replied("a runner's reply nested a million deep", lambda: '{"a":' * 10**6, "nested"),
    replied("a tensor of 4 TiB in a short file", lambda: tensor_of([2**40]), "shorter"),
    replied("a tensor of 2^64 elements", lambda: tensor_of([2**32, 2**32]), "impossible"),
]


def measure(case: Case, folder: Path) -> tuple[float, float]:
    """Returns the seconds and the peak megabytes."""
    (folder / case.file).write_text(case.make())
    write_fake_python(folder / "python", "any")
    arguments = [word.replace("{}", case.file) for word in case.command]
    start = time.monotonic()
    with subprocess.Popen(
        [BINARY, *arguments, "--db=db"],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        message = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != case.status or case.expected_text not in message:
        raise SystemExit(f"{case.name} was not refused for the right reason: {message}")
    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    print_header("input", "refused in", "peak memory")
    missed = False
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            seconds, megabytes = measure(case, Path(folder))
        print_row(case.name, f"{seconds:.2f} s", f"{megabytes:.0f} MB")
        missed |= seconds > MAX_SECONDS or megabytes > MAX_MEGABYTES
    sys.exit(missed)


if __name__ == "__main__":
    main()
