"""A TCP proxy between two loopback ports, which can drop connections and hold back their bytes."""

from __future__ import annotations

import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread


class FaultyLink:
    def __init__(self, server_port: int, before_passing: Callable[[], None] = lambda: None) -> None:
        self._server_port = server_port
        self._before_passing = before_passing
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._requests_pass, self._replies_pass = Event(), Event()
        self._sockets: set[socket.socket] = set()
        self.heal()
        Thread(target=self._accept, daemon=True).start()

    def partition(self, *, replies_only: bool) -> None:
        """Holds back bytes without telling either end. They arrive after `heal`, unless dropped."""
        self._replies_pass.clear()
        if not replies_only:
            self._requests_pass.clear()

    def heal(self) -> None:
        self._requests_pass.set()
        self._replies_pass.set()

    def drop_connections(self) -> None:
        for end in self._sockets.copy():
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while True:
            caller, _ = self._listener.accept()
            Thread(target=self._connect, args=[caller], daemon=True).start()

    def _connect(self, caller: socket.socket) -> None:
        with caller, socket.socket() as server:
            for end in (caller, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                # With a linger time of 0, closing the socket resets the connection.
                end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            if server.connect_ex(("127.0.0.1", self._server_port)) != 0:
                return
            self._sockets.update((caller, server))
            replies = Thread(
                target=self._pass, args=[server, caller, self._replies_pass], daemon=True
            )
            replies.start()
            self._pass(caller, server, self._requests_pass)
            replies.join()
            self._sockets.difference_update((caller, server))

    def _pass(self, source: socket.socket, sink: socket.socket, may_pass: Event) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                may_pass.wait()
                self._before_passing()
                sink.sendall(data)
        may_pass.wait()
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
