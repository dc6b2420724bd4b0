"""Sends and receives JSON messages, one per line, over a Unix stream socket."""

from __future__ import annotations

import json
import socket
from typing import Any

Message = dict[str, Any]

# Python allocates a buffer this small from its own pool, so reads do not disturb the model's heap.
_CHUNK_BYTES = 448
_MAX_DESCRIPTORS = 2


def _as_valid_unicode(value: Any) -> Any:
    """Escapes lone surrogates, which would make Protobuf reject the whole message."""
    if isinstance(value, str):
        return value.encode("utf-8", "backslashreplace").decode("utf-8")
    if isinstance(value, dict):
        return {key: _as_valid_unicode(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_valid_unicode(item) for item in value]
    return value


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(True)
        self._connection = connection
        self._unread = b""
        self._descriptors: list[int] = []

    def receive(self) -> Message | None:
        """Returns the next message, or None once the other end has closed."""
        while b"\n" not in self._unread:
            try:
                data, descriptors, _, _ = socket.recv_fds(
                    self._connection, _CHUNK_BYTES, _MAX_DESCRIPTORS
                )
            except ConnectionResetError:
                return None
            if not data:
                return None
            self._unread += data
            self._descriptors += descriptors
        line, _, self._unread = self._unread.partition(b"\n")
        message: Message = json.loads(line)
        return message

    def take_descriptors(self) -> list[int]:
        """Returns the descriptors that came with the last message. The caller owns them."""
        descriptors, self._descriptors = self._descriptors, []
        return descriptors

    def send(self, message: Message) -> None:
        line = json.dumps(_as_valid_unicode(message), allow_nan=False, ensure_ascii=False)
        self._connection.sendall(line.encode() + b"\n")

    def fileno(self) -> int:
        return self._connection.fileno()

    def close(self) -> None:
        self._connection.close()
