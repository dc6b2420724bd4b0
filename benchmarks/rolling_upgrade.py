"""Replaces the daemons of release 0.4 by this checkout's, one at a time, with jobs queued.

The coordinator goes first. The old workers then get no job wait_until they are replaced.

Usage: rolling_upgrade.py OLD_TANDEM
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

from fleet_rig import Rig, require, start_rig, wait_until
from service import BINARY, print_header, print_row

WORKERS = ["worker0", "worker1", "worker2"]
JOBS = 150


def await_progress(rig: Rig, workers: list[str]) -> None:
    """Each of these workers must get through a job between one step and the next."""
    since = time.monotonic()

    def all_went_on() -> bool:
        started = [start["worker"] for start in rig.starts() if start["time"] > since]
        return all(started.count(name) >= 2 for name in workers)

    wait_until("the workers to finish a job", all_went_on)
    require(rig.count("jobs WHERE status = 'queued'") > 0, "the queue emptied too soon")


def await_refusal(rig: Rig, workers: list[str]) -> None:
    """These workers must stay connected, and be marked as needing an upgrade."""

    def all_are_marked() -> bool:
        listed = rig.command("workers")["workers"]
        return sorted(one["name"] for one in listed if one["needs_upgrade"]) == workers

    wait_until("the old workers to be told to upgrade", all_are_marked)


def upgrade(old: Path) -> None:
    with start_rig(lease_seconds=5) as rig:
        daemons = {"coordinator": rig.start_server(old)}
        daemons |= {name: rig.start_worker(name, binary=old) for name in WORKERS}
        batch_id = rig.submit([f"fake/sleep-0.3-{job}" for job in range(JOBS)], old)
        await_progress(rig, WORKERS)
        for upgraded, name in enumerate(["coordinator", *WORKERS]):
            daemons[name].terminate()
            require(daemons[name].wait(60) == 0, f"the old {name} did not stop cleanly")
            daemons[name] = rig.start_worker(name) if name in WORKERS else rig.start_server()
            await_refusal(rig, WORKERS[upgraded:])
            await_progress(rig, WORKERS[:upgraded])
            for client in (old, BINARY):
                jobs = rig.command("status", batch_id, binary=client)["jobs"]
                require(len(jobs) == JOBS, f"{client} sees {len(jobs)} jobs")

        jobs = rig.command("wait", batch_id, binary=old)["jobs"]
        passed = sum(job["status"] == "ok" for job in jobs)
        lost = rig.count("attempts WHERE outcome = 'lost'")
        require(passed == JOBS and lost == 0, f"{passed} jobs passed; {lost} attempts were lost")
        versions = sorted({job["conditions"]["tandem"] for job in jobs})
        rig.check_database()
        handed_back = rig.count("attempts WHERE outcome = 'released'")
        print_row(" and ".join(versions), f"{passed} of {JOBS}", lost, handed_back)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, metavar="OLD_TANDEM")
    old = parser.parse_args().old.resolve()
    require(old.is_file(), f"there is no program {old}")
    print_header("results from", "passed", "attempts lost", "handed back")
    upgrade(old)


if __name__ == "__main__":
    main()
