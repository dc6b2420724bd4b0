"""Runs each model of a suite once, to show that it builds and passes, and prints a table.

    python benchmarks/suites.py huggingface RESULTS [FLAGS OF tandem run]

The folder RESULTS keeps one file for each model, and a model that has a file is not run again. So
an interrupted run resumes, and deleting a file repeats that model, perhaps with other flags.
"""

from __future__ import annotations

import argparse
import json
import signal
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from service import BINARY, Json, print_header, print_row

# A job that only checks its outputs, with the cheapest backend that traces the model.
DEFAULTS = {"--backend": "dynamo_eager", "--measures": "accuracy", "--threads": "1"}


def run_job(command: list[str], timeout_seconds: float) -> Json:
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            output, _ = process.communicate(timeout=timeout_seconds)
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)
            process.communicate()
            return {"status": "unfinished", "error": {"message": f"over {timeout_seconds:g} s"}}
    (job,) = json.loads(output)["jobs"]
    return dict(job)


def print_table(jobs: dict[str, Json]) -> None:
    print_header("model", "status", "backend", "dtype", "mode", "device", "reason")
    for model, job in jobs.items():
        reason = (job.get("error") or {}).get("message", "")
        if (accuracy := job.get("accuracy")) and accuracy["verdict"] != "pass":
            reason = accuracy["explanation"] or reason
        cells = [job.get(key) or "" for key in ("status", "backend", "dtype", "mode", "device")]
        print_row(model, *cells, reason.partition("\n")[0])
    counts = Counter(job["status"] for job in jobs.values())
    print("\n" + ", ".join(f"{count} {status}" for status, count in counts.most_common()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("suite")
    parser.add_argument("results", type=Path)
    parser.add_argument("--tandem", type=Path, default=BINARY, help="the program to run")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each model")
    parser.add_argument("--models", nargs="*", help="run only these; with no name, only print")
    arguments, flags = parser.parse_known_args()
    for flag, value in DEFAULTS.items():
        flags += [] if flag in flags else [flag, value]
    arguments.results.mkdir(parents=True, exist_ok=True)

    jobs = {}
    with tempfile.TemporaryDirectory() as folder:
        run = [str(arguments.tandem), "run", "--suite", arguments.suite, "--json", *flags]
        run += ["--db", f"{folder}/tandem.db"]
        planned = json.loads(subprocess.check_output([*run, "--dry-run"]))["jobs"]
        for model in (job["model"] for job in planned):
            name = model.partition("/")[2]
            path = arguments.results / f"{name}.json"
            if not path.exists() and (arguments.models is None or name in arguments.models):
                path.write_text(json.dumps(run_job([*run, "--only", model], arguments.timeout)))
            jobs[model] = json.loads(path.read_text()) if path.exists() else {"status": "not tried"}
    print_table(jobs)


if __name__ == "__main__":
    main()
