"""Replaces an older release's daemons by this checkout's, one at a time, with jobs queued.

Usage: rolling_upgrade.py OLD_TANDEM
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

from fleet_rig import Rig, require, start_rig, until
from service import BINARY, print_header, print_row

WORKERS = ["worker0", "worker1", "worker2"]
JOBS = 150


def await_progress(rig: Rig) -> None:
    """Every worker, old or new, must get through a job between one step and the next."""
    since = time.monotonic()

    def all_went_on() -> bool:
        started = [start["worker"] for start in rig.starts() if start["time"] > since]
        return all(started.count(name) >= 2 for name in WORKERS)

    until("every worker to finish a job", all_went_on)
    require(rig.count("jobs WHERE status = 'queued'") > 0, "the queue emptied too soon")


def upgrade(old: Path, order: list[str]) -> None:
    with start_rig(lease_seconds=5) as rig:
        daemons = {"coordinator": rig.start_server(old)}
        daemons |= {name: rig.start_worker(name, binary=old) for name in WORKERS}
        batch_id = rig.submit([f"fake/sleep-0.3-{job}" for job in range(JOBS)], old)
        await_progress(rig)
        for name in order:
            daemons[name].terminate()
            require(daemons[name].wait(60) == 0, f"the old {name} did not stop cleanly")
            daemons[name] = rig.start_worker(name) if name in WORKERS else rig.start_server()
            await_progress(rig)
            for client in (old, BINARY):
                jobs = rig.answer("status", batch_id, binary=client)["jobs"]
                require(len(jobs) == JOBS, f"{client} sees {len(jobs)} jobs")

        jobs = rig.answer("wait", batch_id, binary=old)["jobs"]
        passed = sum(job["status"] == "ok" for job in jobs)
        lost = rig.count("attempts WHERE outcome = 'lost'")
        require(passed == JOBS and lost == 0, f"{passed} jobs passed; {lost} attempts were lost")
        versions = sorted({job["conditions"]["tandem"] for job in jobs})
        rig.check_database()
        handed_back = rig.count("attempts WHERE outcome = 'released'")
        print_row(order[0], " and ".join(versions), f"{passed} of {JOBS}", lost, handed_back)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, metavar="OLD_TANDEM")
    old = parser.parse_args().old.resolve()
    require(old.is_file(), f"there is no program {old}")
    print_header("upgraded first", "results from", "passed", "attempts lost", "handed back")
    upgrade(old, ["coordinator", *WORKERS])
    upgrade(old, [*WORKERS, "coordinator"])


if __name__ == "__main__":
    main()
