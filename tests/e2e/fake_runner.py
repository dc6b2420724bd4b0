"""Speaks the runner protocol without PyTorch, so that a job costs milliseconds.

Usage: fake_runner.py FOLDER WORKER BEHAVIOUR, with the worker's socket as descriptor 3.

A job behaves as $FAKE_RUNNER says, or else BEHAVIOUR, or else its model "fake/BEHAVIOUR". Whatever
follows a behaviour's last part and a hyphen only tells jobs apart, as in "fake/pass-7".

  pass          a speedup of 2, or of 1 for eager
  fail, infra   an error of the kind exception, or infra
  skip          unsupported
  crash         the subject exits without an answer
  wrong         the candidate's answer is wrong
  sleep-N       passes after N seconds
  hold-NAME     passes once the file FOLDER/release-NAME or FOLDER/release exists

Each attempt adds a line to FOLDER/starts as it begins.
"""

import json
import os
import socket
import struct
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path

FAILURES = {"fail": "EXCEPTION", "infra": "INFRA", "skip": "UNSUPPORTED"}
SECONDS_PER_CALL = 0.01


def serve(connection, answer):
    """The worker waits for each answer, so no read goes past the end of a request."""
    while True:
        line, descriptors = b"", []
        while not line.endswith(b"\n"):
            data, more, _, _ = socket.recv_fds(connection, 1 << 16, 2)
            if not data:
                return
            line, descriptors = line + data, descriptors + more
        send(connection, answer(json.loads(line), descriptors))


def send(connection, message):
    connection.sendall(json.dumps(message).encode() + b"\n")


class Subject:
    def __init__(self, spawn, folder, worker, behaviour):
        self.folder = Path(folder)
        self.worker = worker
        self.model = spawn["model"]
        self.speedup = 1 if spawn["backend"] == "eager" else 2
        chosen = os.environ.get("FAKE_RUNNER") or behaviour or self.model.removeprefix("fake/")
        self.behaviour, _, rest = chosen.partition("-")
        self.argument = rest.partition("-")[0]
        self.is_candidate = Path(spawn["scratch_dir"]).name.startswith("candidate")

    def answer(self, request, _descriptors):
        [(name, arguments)] = request.items()
        if self.behaviour in FAILURES and name == "load":
            self.record_start()
            kind = f"ERROR_KIND_{FAILURES[self.behaviour]}"
            return {"failure": {"kind": kind, "message": f"told to {self.behaviour}"}}
        return {name: getattr(self, name)(arguments)}

    def record_start(self):
        start = {"model": self.model, "worker": self.worker, "pid": os.getpid()}
        with (self.folder / "starts").open("a") as starts:
            starts.write(json.dumps(start | {"time": time.monotonic()}) + "\n")
        print(f"running {self.model}", flush=True)

    def is_released(self):
        return any(
            (self.folder / name).exists() for name in ("release", f"release-{self.argument}")
        )

    def load(self, request):
        fixture = Path(request["fixture_file"])
        if fixture.exists():
            return {}
        fixture.touch()
        self.record_start()
        if self.behaviour == "crash":
            os._exit(1)
        if self.behaviour == "sleep":
            time.sleep(float(self.argument))
        while self.behaviour == "hold" and not self.is_released():
            time.sleep(0.02)
        return {"fixture_digest": self.model}

    def write_outputs(self, request):
        value = 2 if self.behaviour == "wrong" and self.is_candidate else 1
        Path(request["outputs_file"]).write_bytes(struct.pack("<f", value))
        return {"outputs": [{"name": "output", "dtype": "float32", "shape": [1]}]}

    def prepare(self, request):
        return self.write_outputs(request) | {"first_call_seconds": SECONDS_PER_CALL}

    def check(self, request):
        return self.write_outputs(request) | {"seconds": SECONDS_PER_CALL}

    def time(self, request):
        return {"seconds": request["calls"] * SECONDS_PER_CALL / self.speedup}

    def inspect(self, _request):
        return {}


def fork_subject(spawn, connection, output):
    if pid := os.fork():
        with suppress(OSError):
            os.setpgid(pid, pid)
        os.close(connection)
        os.close(output)
        return pid
    try:
        os.setpgid(0, 0)
        os.close(3)
        os.dup2(output, 1)
        os.dup2(output, 2)
        serve(socket.socket(fileno=connection), Subject(spawn, *sys.argv[1:4]).answer)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def answer_as_server(request, descriptors):
    if "spawn" in request:
        return {"pid": fork_subject(request["spawn"], *descriptors)}
    return {"wait_status": os.waitpid(request["reap"], 0)[1]}


if __name__ == "__main__":
    worker_socket = socket.socket(fileno=3)
    hello = {"device_kinds": ["cpu", "cuda", "rocm", "xpu"], "versions": {"torch": "fake"}}
    send(worker_socket, hello | {"build_id": "fake"})
    serve(worker_socket, answer_as_server)
