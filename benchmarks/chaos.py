"""Kills daemons and cuts connections while batches arrive, then checks that nothing was lost.

The seed fixes the sequence of faults, but not the exact moments at which they strike.
"""

from __future__ import annotations

import argparse
import random
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Lock

import psutil
from faulty_link import FaultyLink
from fleet_rig import Rig, batch_of, require, start_rig, wait_until
from service import print_header, print_row

WORKERS = 3
LEASE_SECONDS = 1
JOBS_PER_BATCH = 6
# A job fails after this many of its attempts are lost.
MAX_LOST_ATTEMPTS = 3


class Worker:
    """Runs a worker behind its own proxy, and records the results that were acknowledged."""

    def __init__(self, rig: Rig, name: str) -> None:
        self.rig = rig
        self.name = name
        # The time of each acknowledgement by lease token, in microseconds since 1970.
        self.acknowledged: dict[str, float] = {}
        self._spooled: set[str] = set()
        self._lock = Lock()
        # Scan the spool before passing data. A result stays there until its reply, so none is
        # missed.
        self.link = FaultyLink(rig.port, self.scan_spool)
        self.start()

    def start(self) -> None:
        self.process = self.rig.start_worker(self.name, self.link.port)

    def scan_spool(self) -> None:
        with self._lock:
            spooled = set()
            for path in self.rig.spooled(self.name):
                with suppress(FileNotFoundError):
                    # A FinishAttemptRequest: field 1 is the token, and field 2 the result.
                    message = path.read_bytes()
                    end = 2 + message[1]
                    if message[end : end + 1] == b"\x12":
                        spooled.add(message[2:end].decode())
            self.acknowledged |= dict.fromkeys(self._spooled - spooled, time.time() * 1e6)
            self._spooled = spooled

    def kill(self) -> None:
        require(self.process.poll() is None, f"{self.name} exited by itself")
        tree = psutil.Process(self.process.pid).children(recursive=True)
        self.process.kill()
        self.process.wait()
        wait_until(
            f"{self.name}'s processes to end", lambda: not any(map(is_alive, tree)), seconds=10
        )


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


class Chaos:
    def __init__(self, rig: Rig, seed: int) -> None:
        self.rig = rig
        self.random = random.Random(seed)
        self.server = rig.start_server()
        self.workers = [Worker(rig, f"worker{number}") for number in range(WORKERS)]
        self.client_link = FaultyLink(rig.port)
        self.clients = ThreadPoolExecutor(4)
        self.batches: list[Future[str]] = []
        self.faults: Counter[str] = Counter()
        self.rounds_with_running_jobs = 0
        rig.await_workers(WORKERS)

    def submit(self, key: str, models: list[str]) -> str:
        """Submits a batch as CI would: retrying with the same key until it is acknowledged."""
        arguments = ("submit", "-", f"--idempotency-key={key}")
        submit = partial(
            self.rig.try_command, *arguments, batch=batch_of(models), port=self.client_link.port
        )
        return str((wait_until(f"the batch {key} to be accepted", submit) or {})["batch_id"])

    def play_round(self, number: int) -> None:
        models = [
            f"fake/sleep-{self.random.choice([0, 0, 0.05, 0.1, 0.3, 0.9])}-{number}.{job}"
            for job in range(JOBS_PER_BATCH)
        ]
        self.batches.append(self.clients.submit(self.submit, f"round-{number}", models))
        self.pause(0.4)
        self.rounds_with_running_jobs += self.rig.count("jobs WHERE status = 'running'") > 0
        faults = [
            self.kill_coordinator,
            self.kill_workers,
            self.kill_all,
            self.drop,
            self.partition,
        ]
        [fault] = self.random.choices(faults, [3, 3, 1, 2, 3])
        self.faults[fault.__name__] += 1
        fault()

    def pause(self, max_seconds: float) -> None:
        time.sleep(self.random.uniform(0, max_seconds))

    def some_links(self) -> list[FaultyLink]:
        links = [self.client_link, *(worker.link for worker in self.workers)]
        return self.random.sample(links, self.random.randint(1, len(links)))

    def stop_coordinator(self) -> None:
        require(self.server.poll() is None, "the coordinator exited by itself")
        self.server.kill()
        self.server.wait()

    def kill_coordinator(self) -> None:
        self.stop_coordinator()
        self.pause(0.3)
        self.server = self.rig.start_server()

    def kill_workers(self) -> None:
        victims = self.random.sample(self.workers, self.random.randint(1, WORKERS - 1))
        for worker in victims:
            worker.kill()
        self.pause(0.3)
        for worker in victims:
            worker.start()

    def kill_all(self) -> None:
        self.stop_coordinator()
        self.pause(0.3)
        for worker in self.workers:
            worker.kill()
        wait_until(
            "the killed daemons' processes to end", lambda: not self.rig.processes(), seconds=10
        )
        self.server = self.rig.start_server()
        for worker in self.workers:
            worker.start()

    def drop(self) -> None:
        for link in self.some_links():
            link.drop_connections()

    def partition(self) -> None:
        links = self.some_links()
        for link in links:
            link.partition(replies_only=self.random.random() < 0.4)
        self.pause(2.5 * LEASE_SECONDS)
        for link in links:
            if self.random.random() < 0.5:
                link.drop_connections()
            link.heal()

    def settle(self) -> None:
        for batch in self.batches:
            batch.result()
        unfinished = "jobs WHERE status IN ('queued', 'running')"
        wait_until("the queue to empty", lambda: self.rig.count(unfinished) == 0, seconds=600)
        wait_until("empty spools", lambda: not any(self.rig.spooled(w.name) for w in self.workers))
        for worker in self.workers:
            worker.scan_spool()


def check_batches(rig: Rig, acknowledged: list[str]) -> None:
    stored = rig.query(
        "SELECT public_id, count(*) FROM batches JOIN jobs ON batch_id = batches.id GROUP BY 1"
    )
    wanted = [(batch_id, JOBS_PER_BATCH) for batch_id in acknowledged]
    require(sorted(stored) == sorted(wanted), "batches were lost, cut short or stored twice")
    shown = Counter(job["job_id"] for job in rig.command("history", "--limit=0")["results"])
    require(len(shown) == len(wanted) * JOBS_PER_BATCH, "history lacks jobs")
    require(set(shown.values()) == {1}, "history has a job twice")
    unexplained = rig.count(
        f"jobs WHERE status != 'ok' AND {MAX_LOST_ATTEMPTS} > "
        "(SELECT count(*) FROM attempts WHERE job_id = jobs.id AND outcome = 'lost')"
    )
    require(unexplained == 0, f"{unexplained} jobs failed that had attempts left")


def count_superseded(rig: Rig, acknowledged: dict[str, float]) -> int:
    """Counts results acknowledged after their job moved on. Fails if any other is uncounted."""
    counted = rig.query(
        "SELECT token FROM attempts JOIN results ON attempt_id = attempts.id "
        "WHERE counted AND status = 'ok'"
    )
    counted_tokens = {token for [token] in counted}
    require(counted_tokens <= acknowledged.keys(), "a result counts that no worker delivered")
    for token in acknowledged.keys() - counted_tokens:
        [[moved_on]] = rig.query(
            "SELECT min(coalesce(later.start_time, finish_time)) "
            "FROM attempts own JOIN jobs ON jobs.id = own.job_id "
            "LEFT JOIN attempts later ON later.job_id = own.job_id AND later.number > own.number "
            "WHERE own.token = ?",
            token,
        )
        require(moved_on and moved_on < acknowledged[token], f"the result of {token} was lost")
    return len(acknowledged) - len(counted_tokens)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with start_rig(LEASE_SECONDS) as rig:
        chaos = Chaos(rig, arguments.seed)
        for number in range(arguments.rounds):
            chaos.play_round(number)
        chaos.settle()
        acknowledged = {k: v for worker in chaos.workers for k, v in worker.acknowledged.items()}
        check_batches(rig, [batch.result() for batch in chaos.batches])
        superseded = count_superseded(rig, acknowledged)
        rig.check_database()
        print_header("what", "count")
        for fault, count in sorted(chaos.faults.items()):
            print_row(f"rounds of {fault}", count)
        print_row("rounds with a running job", chaos.rounds_with_running_jobs)
        print_row("batches acknowledged", len(chaos.batches))
        print_row("jobs that passed", rig.count("jobs WHERE status = 'ok'"))
        print_row(
            f"jobs failed for {MAX_LOST_ATTEMPTS} losses", rig.count("jobs WHERE status != 'ok'")
        )
        print_row("attempts lost", rig.count("attempts WHERE outcome = 'lost'"))
        print_row("results acknowledged", len(acknowledged))
        print_row("results superseded by a later attempt", superseded)
    print("No result was lost or counted twice, no process is left, and the database is intact.")


if __name__ == "__main__":
    main()
