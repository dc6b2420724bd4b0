"""Counts what Dynamo does."""

from __future__ import annotations

import logging
import sys
from contextlib import suppress

_FRAMES = "torch._dynamo.convert_frame"
_MAX_REASON_CHARACTERS = 500


def _compilations_by_frame() -> list[int]:
    return list(getattr(sys.modules.get(_FRAMES), "FRAME_COMPILE_COUNTER", {}).values())


def _totals() -> dict[str, int]:
    totals = {}
    with suppress(Exception):
        counters = sys.modules["torch._dynamo.utils"].counters
        totals["graphs"] = counters["stats"]["unique_graphs"]
        totals["graph_breaks"] = sum(counters["graph_break"].values())
    if hasattr(sys.modules.get(_FRAMES), "FRAME_COMPILE_COUNTER"):
        totals["recompiles"] = sum(max(count - 1, 0) for count in _compilations_by_frame())
    return totals


class CompilerActivity:
    """What has happened since this was made. It does not import Dynamo, which eager never needs."""

    def __init__(self) -> None:
        self._totals_before = _totals()
        self._compilations_before = sum(_compilations_by_frame())
        self._gave_up = ""
        logging.getLogger(_FRAMES).addFilter(self._note_giving_up)

    def _note_giving_up(self, record: logging.LogRecord) -> bool:
        """Dynamo tells only its log that it has left a function to eager."""
        if record.levelno >= logging.WARNING and not self._gave_up:
            lines = [line.strip() for line in record.getMessage().splitlines()] or [""]
            if "hit config." in lines[0]:
                self._gave_up = f"the recompile limit was hit: {'; '.join(lines[:3])}"
            elif "WON'T CONVERT" in lines[0]:
                error = record.exc_info[1] if record.exc_info else lines[0]
                self._gave_up = f"a compiler error was suppressed: {error}"
        return True

    def compilations(self) -> int:
        return sum(_compilations_by_frame()) - self._compilations_before

    def counts(self) -> dict[str, int]:
        """Keyed by InspectReply's field names."""
        return {
            name: max(total - self._totals_before.get(name, 0), 0)
            for name, total in _totals().items()
        }

    def fallback(self) -> str:
        """Why eager ran in place of compiled code, if it did."""
        if self._gave_up:
            return self._gave_up[:_MAX_REASON_CHARACTERS]
        return "no graph was captured" if self.counts().get("graphs") == 0 else ""
