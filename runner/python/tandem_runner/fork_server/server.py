"""The fork server: imports libraries once, and forks a subject for each side of each job."""

from __future__ import annotations

import gc
import os
import sys
import traceback
from contextlib import suppress
from typing import NoReturn

from tandem_runner import process
from tandem_runner.channel import Channel, Message
from tandem_runner.compiler import caches
from tandem_runner.fork_server.preloads import Preloads
from tandem_runner.pre_import import Cores, Restarter
from tandem_runner.runtime import devices, installation
from tandem_runner.subject import Subject


class ForkServer:
    def __init__(self, channel: Channel, cores: Cores, restarter: Restarter) -> None:
        self._channel = channel
        self._cores = cores
        self._restarter = restarter
        self._pid = os.getpid()
        self._preloads = Preloads(cores, restarter.state.get("unsafe", ()))

    def serve(self) -> None:
        # Patch before preloading, because libraries cache the device count on import.
        devices.patch_amdsmi_count()
        if state := self._restarter.state:
            self._channel.send({"pid": self._spawn(state["spawn"], *state["descriptors"])})
        else:
            self._send_hello()
        while (request := self._channel.receive()) is not None:
            if "spawn" in request:
                pid = self._spawn(request["spawn"], *self._channel.take_descriptors())
                self._channel.send({"pid": pid})
            else:
                self._channel.send({"wait_status": os.waitpid(int(request["reap"]), 0)[1]})

    def _send_hello(self) -> None:
        self._channel.send(
            {
                "device_kinds": installation.device_kinds(),
                "versions": installation.versions(),
                "build_id": installation.build_id(),
                "packages": installation.packages(),
            }
        )

    def _spawn(self, request: Message, connection: int, output: int) -> int:
        # Importing Dynamo creates the cache folder, by default in the shared temporary folder.
        caches.set_environment(request["compiler_cache_dir"])
        if not self._preloads.run_in_server(request):
            descriptors = [connection, output]
            unsafe = sorted(self._preloads.unsafe)
            self._restarter.restart(
                {"spawn": request, "descriptors": descriptors, "unsafe": unsafe},
                [self._channel.fileno(), *descriptors],
            )
        # Otherwise a subject's first collection would write to, and so copy, most server pages.
        gc.freeze()
        sys.stdout.flush()
        sys.stderr.flush()
        pid = os.fork()
        if pid == 0:
            self._become_subject(request, connection, output)
        # The child sets its group too, because either process may run first.
        with suppress(OSError):
            os.setpgid(pid, pid)
        os.close(connection)
        os.close(output)
        return pid

    def _become_subject(self, request: Message, connection: int, output: int) -> NoReturn:
        try:
            self._channel.close()
            process.detach(self._pid, output)
            channel = process.private_channel(connection)
            process.enter_scratch_dir(request["scratch_dir"])
            process.report_faults(request.get("stacks_file", ""))
            self._preloads.run_in_subject(request)
            caches.set_up_subject(
                request["compiler_cache_dir"], request.get("toolchain_cache_dir", "")
            )
            subject = Subject(channel, self._cores, request.get("backend", ""))
            process.run_with_random_layout(int(request.get("layout_seed", 0)), subject.serve)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
