"""The rule of whoever guards a log, as far as it bears on which weights are best."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ._check import live_guard
from ._stop import Mode
from ._throttle import Throttle

_SLOTS = ("", ".2", ".3", ".4")
_FOLDER_LEVELS = 9


@dataclass(frozen=True)
class Rule:
    metric: str | None = None
    mode: Mode | None = None
    start_from: int = 0


class Guard:
    """Only the program reads a guard's record. That one was replaced is the sign to ask it."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._throttle = Throttle()
        self._stamps: list[tuple[str, int, int]] = []
        self._rule = Rule()

    def rule(self, *, is_last_look: bool = False) -> Rule:
        """The last that a live guard had. Up to a second old, but for the last look."""
        if is_last_look or self._throttle.is_due():
            before, self._stamps = self._stamps, self._look()
            # Two edits may bring back the same inode and size.
            if self._stamps and (is_last_look or self._stamps != before):
                self._ask()
        return self._rule

    def _look(self) -> list[tuple[str, int, int]]:
        records = []
        for log in dict.fromkeys([self._log, Path(os.path.realpath(self._log))]):
            folders = list(log.parents)[:_FOLDER_LEVELS]
            records += [f"{log}.guard", *(f"{folder}/.stopwatch-guard" for folder in folders)]
        stamps = []
        for path in (record + slot for record in records for slot in _SLOTS):
            with suppress(OSError):
                if os.access(path, os.F_OK):
                    status = Path(path).stat()
                    stamps.append((path, status.st_ino, status.st_size))
        return stamps

    def _ask(self) -> None:
        if guard := live_guard(self._log):
            start_from = (guard.get("rule") or {}).get("start_from") or 0
            self._rule = Rule(guard.get("metric"), guard.get("mode"), start_from)
