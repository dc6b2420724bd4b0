"""The fork server: imports libraries once, and forks a subject for each side of each job."""

from __future__ import annotations

import gc
import os
import sys
import traceback
from contextlib import suppress
from typing import NoReturn

from tandem_runner import backends, installation, layout, models, process
from tandem_runner.channel import Channel, Message
from tandem_runner.compiler import caches
from tandem_runner.cores import Cores
from tandem_runner.subject import Subject


class ForkServer:
    def __init__(self, channel: Channel, cores: Cores) -> None:
        self._channel = channel
        self._cores = cores
        self._pid = os.getpid()
        self._preloaded: set[str] = set()

    def serve(self) -> None:
        self._channel.send(
            {
                "device_kinds": installation.device_kinds(),
                "versions": installation.versions(),
                "build_id": installation.build_id(),
                "packages": installation.packages(),
            }
        )
        while (request := self._channel.receive()) is not None:
            if "spawn" in request:
                self._channel.send({"pid": self._spawn(request["spawn"])})
            else:
                self._channel.send({"wait_status": os.waitpid(int(request["reap"]), 0)[1]})

    def _spawn(self, request: Message) -> int:
        connection, output = self._channel.take_descriptors()
        self._preload(request)
        # Otherwise a subject's first collection would write to, and so copy, most of our pages.
        gc.freeze()
        sys.stdout.flush()
        sys.stderr.flush()
        pid = os.fork()
        if pid == 0:
            self._become_subject(request, connection, output)
        # The child does the same, as either may run first.
        with suppress(OSError):
            os.setpgid(pid, pid)
        os.close(connection)
        os.close(output)
        return pid

    def _preload(self, request: Message) -> None:
        # Importing Dynamo creates the cache folder, by default in the shared temporary folder.
        caches.set_environment(request["compiler_cache_dir"])
        for name, preload in (
            (request.get("model", ""), models.preload),
            (request.get("backend", ""), backends.preload),
        ):
            if name not in self._preloaded:
                self._preloaded.add(name)
                # The subject will meet the same failure, and can report it.
                with suppress(Exception):
                    preload(name)
                self._cores.release()

    def _become_subject(self, request: Message, connection: int, output: int) -> NoReturn:
        try:
            self._channel.close()
            process.detach(self._pid, output)
            channel = process.private_channel(connection)
            process.enter_scratch_dir(request["scratch_dir"])
            process.report_faults(request.get("stacks_file", ""))
            caches.adopt(request["compiler_cache_dir"], request.get("toolchain_cache_dir", ""))
            subject = Subject(channel, self._cores)
            layout.run_shifted(int(request.get("layout_seed", 0)), subject.serve)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
