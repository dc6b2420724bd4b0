"""Keeps the coordinator down for several leases while jobs finish, and checks that none reruns."""

from __future__ import annotations

import time

from fleet_rig import require, start_rig, wait_until
from service import print_header, print_row

WORKERS = [f"worker{number}" for number in range(4)]
LEASE_SECONDS = 2
OUTAGE_SECONDS = 5 * LEASE_SECONDS


def main() -> None:
    with start_rig(LEASE_SECONDS) as rig:
        server = rig.start_server()
        workers = [rig.start_worker(name) for name in WORKERS]
        batch_id = rig.submit([f"fake/hold-{name}" for name in WORKERS])
        wait_until("every job to start", lambda: len(rig.starts()) == len(WORKERS))
        server.kill()
        rig.release_held_jobs()
        wait_until("every job to finish", lambda: all(map(rig.spooled, WORKERS)))
        # One result must survive its worker's restart too. The idle worker would take a requeued
        # job.
        workers[0].kill()
        rig.start_worker(WORKERS[0])
        rig.start_worker("idle")
        time.sleep(OUTAGE_SECONDS)

        rig.start_server()
        back = time.monotonic()
        wait_until("the results", lambda: rig.count("results") == len(WORKERS))
        seconds = time.monotonic() - back
        # Wait until any lease that is going to expire has expired.
        time.sleep(3 * LEASE_SECONDS)
        jobs = rig.command("status", batch_id)["jobs"]
        require({job["status"] for job in jobs} == {"ok"}, "a job did not pass")
        redone = len(rig.starts()) - len(jobs)
        require(redone == 0, f"{redone} finished jobs were run again")
        rig.check_database()
        print_header("lease", "outage", "results", "delivered in", "jobs rerun")
        print_row(
            f"{LEASE_SECONDS} s", f"{OUTAGE_SECONDS} s", len(jobs), f"{seconds:.1f} s", redone
        )


if __name__ == "__main__":
    main()
