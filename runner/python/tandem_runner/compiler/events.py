"""Collects graph breaks and CUDA graph skips, which Dynamo and Inductor report only in logs."""

from __future__ import annotations

import linecache
import logging
import re
import sys
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from tandem_runner.channel import Message

_MAX_EVENTS = 50
_MAX_REASON_CHARACTERS = 400
_BREAK = re.compile(r"in user code at (.+):(\d+)\n(?:Graph Break )?Reason: (.*)", re.DOTALL)
_EXPLAINED = re.compile(r"^(.+)\n\s+Explanation: (.+)", re.MULTILINE)
_FRAME = re.compile(r'File "(.+)", line (\d+)')
_SKIP = re.compile(r"(?:skipping|disabling) cudagraphs? (?:due to|for) (.+)", re.IGNORECASE)
_PARTITION = re.compile(r"cudagraph partition due to (.+)|: reason=(.+?), ir=")


class Event(NamedTuple):
    reason: str
    file: str = ""
    line: int = 0


def _last_frame(text: str) -> tuple[str, int]:
    frames = _FRAME.findall(text)
    return (frames[-1][0], int(frames[-1][1])) if frames else ("", 0)


def _without_location(reason: str) -> str:
    return reason.partition(". Found from")[0].strip()


def to_message(events: Counter[Event]) -> Message:
    """Returns a CompilerEvents message, with the most frequent event first."""
    return {
        "events": [
            {
                "reason": event.reason[:_MAX_REASON_CHARACTERS],
                "file": event.file,
                "line": event.line,
                "code": linecache.getline(event.file, event.line).strip()[:200],
                "count": count,
            }
            for event, count in events.most_common(_MAX_EVENTS)
        ]
    }


class Listener:
    """Reads the compilers' logs. Create only one per process: its log filters are never removed."""

    def __init__(self) -> None:
        self._listening = False
        self.clear()

    def clear(self) -> None:
        self.graph_breaks: Counter[Event] = Counter()
        self.cudagraph_skips: Counter[Event] = Counter()
        self.cudagraph_partitions: list[Event] = []
        # Why Dynamo left a function to eager, if it did.
        self.gave_up = ""

    def listen(self) -> None:
        if self._listening or "torch._dynamo" not in sys.modules:
            return
        self._listening = True
        self._tap("torch._dynamo.convert_frame", self._on_frame_log, logging.WARNING)
        for module in ("symbolic_convert", "exc", "convert_frame"):
            self._tap(f"torch._dynamo.{module}.__graph_breaks", self._on_graph_break)
        for module in ("cudagraph_utils", "scheduler", "utils"):
            for artifact in ("cudagraphs", "perf_hints"):
                self._tap(f"torch._inductor.{module}.__{artifact}", self._on_cudagraph_log)

    @staticmethod
    def _tap(
        name: str, handle: Callable[[logging.LogRecord], None], level: int = logging.DEBUG
    ) -> None:
        """Passes records from `level` up to `handle`, and leaves the printed log unchanged."""
        logger = logging.getLogger(name)
        printed_from = logger.getEffectiveLevel()

        def tap(record: logging.LogRecord) -> bool:
            if record.levelno >= level:
                handle(record)
            return record.levelno >= printed_from

        logger.addFilter(tap)
        logger.setLevel(min(level, printed_from))

    def _on_frame_log(self, record: logging.LogRecord) -> None:
        lines = [line.strip() for line in record.getMessage().splitlines()] or [""]
        if "hit config." in lines[0]:
            self.gave_up = self.gave_up or f"the recompile limit was hit: {'; '.join(lines[:3])}"
        elif "WON'T CONVERT" in lines[0]:
            error = record.exc_info[1] if record.exc_info else lines[0]
            self.gave_up = self.gave_up or f"a compiler error was suppressed: {error}"

    def _on_graph_break(self, record: logging.LogRecord) -> None:
        if found := _BREAK.search(record.getMessage()):
            explained = _EXPLAINED.search(found[3])
            reason = ": ".join(explained.groups()) if explained else found[3].partition("\n")[0]
            self.graph_breaks[Event(reason.strip(), found[1], int(found[2]))] += 1

    def _on_cudagraph_log(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        location = _last_frame(text)
        if found := _SKIP.search(text):
            self.cudagraph_skips[Event(_without_location(found[1]), *location)] += 1
        elif found := _PARTITION.search(text):
            self.cudagraph_partitions.append(
                Event(_without_location(found[1] or found[2]), *location)
            )
        elif location[0] and self.cudagraph_partitions and text.startswith(" "):
            # A partition's stack trace follows its record, one line per record.
            self.cudagraph_partitions[-1] = Event(self.cudagraph_partitions[-1].reason, *location)
