"""The acceptance test of a GPU: compares tandem's figures with known ones, and prints a table.

The test needs a tandem binary and a Python with PyTorch, but no network. A command stops within
nine minutes. It adds its results to an archive, and skips the steps that are already there. The
exit status is 1 if a target was missed or a step failed, 2 if the test could not start (for
example, without a GPU), and 3 if time ran out before all steps had run.
"""

from __future__ import annotations

import argparse
import fnmatch
import itertools
import os
import shutil
import signal
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from check_gpu import plan, table
from check_gpu.host import Host, choose_gpu
from check_gpu.plan import Step
from check_gpu.processes import CheckError, OutOfTimeError
from check_gpu.results import Results
from check_gpu.session import Session


def _find_tandem() -> str:
    """Returns the binary of the release archive or checkout, or else the one on PATH."""
    top = Path(__file__).resolve().parents[3]
    places = (top / "bin/tandem", top / "build/bin/tandem")
    return next((str(place) for place in places if place.is_file()), "tandem")


def _describe_parts() -> str:
    lines = ["parts, most useful first, with their expected minutes:"]
    for name, part in itertools.groupby(plan.steps(quick=False), lambda step: step.part):
        lines.append(f"  {name:18}{plan.expected_seconds(list(part)) / 60:.1f}")
    return "\n".join(lines)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=_describe_parts(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="a part, or a glob of steps such as 'timer/*'")
    add("--output", type=Path, default="check-gpu.tar.gz", metavar="FILE", help="results archive")
    add("--device", help="such as cuda:1; default: the first GPU")
    add("--minutes", type=float, default=8.7, help="stop after this long; default: 8.7")
    add("--again", action="store_true", help="rerun the steps that are already in the archive")
    add("--quick", action="store_true", help="test this script at small sizes, ignoring targets")
    add(
        "--report",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="print these archives' table and exit",
    )
    add("--tandem", default=_find_tandem(), help="the tandem binary")
    python = os.environ.get("TANDEM_DEFAULT_PYTHON") or sys.executable
    add("--python", default=python, help="the interpreter that has PyTorch")
    return parser.parse_args()


def _find_program(flag: str, name: str) -> str:
    if not (path := shutil.which(name)):
        raise CheckError(f"{flag}: {name} was not found or is not executable")
    return os.path.abspath(path)


def _load(archives: list[Path]) -> Results:
    results = Results()
    for archive in archives:
        try:
            results.load(archive)
        except (OSError, EOFError, tarfile.TarError) as error:
            raise CheckError(f"{archive} is not an archive of results: {error}") from None
    return results


def _require_one_scale(results: Results, quick: bool) -> None:
    if any(record["quick"] != quick for record in results.records().values()):
        raise CheckError("a quick run and a full one cannot share results; use separate archives")


def _choose(steps: list[Step], patterns: list[str]) -> list[Step]:
    """Returns the steps that match the patterns, in the order of the patterns."""
    chosen = {}
    for pattern in patterns or ["*"]:
        found = [s for s in steps if s.part == pattern or fnmatch.fnmatchcase(s.name, pattern)]
        if not found:
            raise CheckError(f"there is no part or step {pattern}\n{_describe_parts()}")
        chosen.update({step.name: step for step in found})
    return list(chosen.values())


def _measure(options: argparse.Namespace, pending: list[Step], results: Results) -> None:
    deadline = time.monotonic() + 60 * options.minutes
    tandem, python = (
        _find_program("--tandem", options.tandem),
        _find_program("--python", options.python),
    )
    logs = time.strftime("commands/%Y%m%d-%H%M%S", time.gmtime())
    with tempfile.TemporaryDirectory(prefix="check-gpu-") as folder:
        host = Host(tandem, python, Path(folder), deadline)

        def save() -> None:
            results.add_logs(host.logs, logs)
            results.add("table.md", table.markdown(plan.steps(options.quick), results.records()))
            results.save(options.output)

        try:
            doctor = host.wait_for_json(host.start_doctor("doctor"))
            gpu = choose_gpu(doctor, options.device)
            session = Session(host, doctor, gpu, options.quick, results, save)
            # Save now, so that an unwritable archive fails before any GPU time is spent.
            save()
            try:
                session.run(pending)
            finally:
                save()
        finally:
            host.stop_all()


def _print_table(steps: list[Step], chosen: list[Step], results: Results, quick: bool) -> int:
    records = results.records()
    left = [step for step in chosen if step.name not in records]
    if left:
        parts = " ".join(dict.fromkeys(step.part for step in left))
        print(f"\n{len(left)} steps have not run. They are in these parts: {parts}")
    print("\n" + table.markdown(steps, records), end="")
    rows = {row for step in chosen for row in step.readers}
    verdicts = {table.judge(row, steps, records).verdict for row in rows}
    # The targets do not apply to the small sizes of a quick run.
    if table.FAILED in verdicts or (table.MISSED in verdicts and not quick):
        return 1
    return 3 if left else 0


def _run(options: argparse.Namespace) -> int:
    results = _load(options.report or [path for path in [options.output] if path.exists()])
    if options.report:
        options.quick = any(record["quick"] for record in results.records().values())
    _require_one_scale(results, options.quick)
    steps = plan.steps(options.quick)
    chosen = _choose(steps, options.parts)
    if not options.report:
        if options.again:
            results.forget([step.name for step in chosen])
        records = results.records()
        if pending := [step for step in chosen if step.name not in records]:
            with suppress(OutOfTimeError, KeyboardInterrupt):
                _measure(options, pending, results)
    return _print_table(steps, chosen, results, options.quick)


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _run(_parse_arguments())
    except (CheckError, OSError) as error:
        print(f"check-gpu: {error}", file=sys.stderr)
        return 2
