"""Measures how often `tandem gate` blocks a planted slowdown, and how often a harmless change.

Each trial gates a new commit of a git repository against its parent, with default settings. The
trials cycle through the models, the backends, and a quiet and a loaded machine. Each trial is
appended to the file RESULTS as it ends, so a second run resumes from there.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from service import (
    BINARY,
    Json,
    Service,
    append_json_line,
    default_python,
    git,
    print_header,
    print_row,
    read_json_lines,
    start_service,
)

MODELS_FILE = Path(__file__).with_name("gate_models.py")
MODELS = ["encoder", "resnet18"]
MACHINES = ["quiet", "loaded"]
VERDICTS = {0: "passed", 1: "blocked", 3: "inconclusive"}


@functools.cache
def rows_for(model: str, backend: str, slowdown: float) -> int:
    """Sizes the planted product on the quiet machine, as the mean of three plain processes."""
    if slowdown == 0:
        return 0
    python = default_python()
    command = [str(python), str(MODELS_FILE), model, backend, str(slowdown)]
    environment = {**os.environ, "PATH": f"{python.parent}:{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text('{"rows": 0}')
        outputs = [subprocess.check_output(command, cwd=folder, env=environment) for _ in range(3)]
    return round(statistics.mean(map(int, outputs)))


def commit(folder: Path, rows: int) -> None:
    (folder / "config.json").write_text(json.dumps({"rows": rows, "made": time.time()}))
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--no-gpg-sign", "--message=A change")


@contextmanager
def machine(loaded: bool) -> Iterator[None]:
    """Keeps one core busy with another process, if `loaded`."""
    busy = subprocess.Popen([sys.executable, "-c", "while True: pass"]) if loaded else None
    try:
        yield
    finally:
        if busy:
            busy.kill()
            busy.wait()


def run_trial(service: Service, slowdown: float, model: str, backend: str, loaded: bool) -> Json:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        shutil.copy(MODELS_FILE, folder / "models.py")
        (folder / "ci.yaml").write_text(f"models: file:models.py:{model}\nbackends: {backend}\n")
        git(folder, "init", "--quiet", "--initial-branch=main")
        commit(folder, 0)
        git(folder, "switch", "--quiet", "--create", "change")
        commit(folder, rows_for(model, backend, slowdown))

        def tandem(*arguments: str) -> subprocess.CompletedProcess[str]:
            command = [str(BINARY), *arguments, "--server", service.address]
            return subprocess.run(command, cwd=folder, capture_output=True, text=True)

        with machine(loaded):
            began = time.monotonic()
            batch_id = tandem("submit", "ci.yaml", "--pull-request").stdout.strip()
            gate = tandem("gate", batch_id, "--wait", "--breakdown-timeout=0", "--json")
            seconds = time.monotonic() - began
    # A regression's breakdown would delay the next trial.
    for batch in service.command("batches", "--all")["batches"]:
        if not batch["finish_time"]:
            service.command("cancel", batch["batch_id"])
    if gate.returncode not in VERDICTS:
        raise SystemExit(gate.stderr)
    findings = json.loads(gate.stdout)["findings"]
    if any(not finding["slowdown_percent"] for finding in findings):
        raise SystemExit(f"the gate found something other than a slowdown: {findings}")
    return {
        "slowdown": slowdown,
        "rows": rows_for(model, backend, slowdown),
        "model": model,
        "backend": backend,
        "loaded": loaded,
        "verdict": VERDICTS[gate.returncode],
        "seconds": seconds,
        "evidence": [line for finding in findings for line in finding["evidence"]],
    }


def print_table(trials: list[Json]) -> None:
    columns = list(itertools.product(["eager", "inductor"], MODELS))
    print_header("slowdown", "machine", *VERDICTS.values(), *(f"{b}, {m}, s" for b, m in columns))
    for slowdown, loaded in sorted({(trial["slowdown"], trial["loaded"]) for trial in trials}):
        group = [one for one in trials if (one["slowdown"], one["loaded"]) == (slowdown, loaded)]
        counts = Counter(trial["verdict"] for trial in group)
        times = [
            [one["seconds"] for one in group if (one["backend"], one["model"]) == column]
            for column in columns
        ]
        print_row(
            f"{slowdown:.0%}",
            "loaded" if loaded else "quiet",
            *(counts[verdict] for verdict in VERDICTS.values()),
            *(f"{statistics.median(seconds):.0f}" if seconds else "" for seconds in times),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--slowdowns", type=float, nargs="+", default=[0, 0.03, 0.05])
    parser.add_argument("--trials", type=int, default=2, help="of each combination")
    parser.add_argument("--machines", nargs="+", choices=MACHINES, default=MACHINES)
    parser.add_argument("--backends", nargs="+", default=["eager", "inductor"])
    options = parser.parse_args()

    trials = read_json_lines(options.results)
    done = Counter((trial["slowdown"], trial["backend"], trial["loaded"]) for trial in trials)
    with start_service() as service:
        loads = [name == "loaded" for name in options.machines]
        for number, slowdown, backend, loaded in itertools.product(
            range(options.trials), options.slowdowns, options.backends, loads
        ):
            if number >= done[slowdown, backend, loaded]:
                model = MODELS[number % len(MODELS)]
                trials.append(run_trial(service, slowdown, model, backend, loaded))
                append_json_line(options.results, trials[-1])
    print_table(trials)


if __name__ == "__main__":
    main()
