"""A sweep whose processes write to one log, and come and go as they like.

The start and the end of the whole fit concern every trial, so only the first process to come
writes the one, and only the last to leave the other.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ._exit import at_exit, declare_process, failure
from ._log_file import start_rows
from ._old_stops import OldStops
from ._ranks import Alone
from ._stop import StrPath
from ._stopwatch import Facts, Stopwatch

if TYPE_CHECKING:
    from typing_extensions import Unpack

if sys.platform != "win32":
    import fcntl


class SharedStopwatch(Stopwatch):
    """One process's part in the fit `fit_id`. It lasts until the process exits.

    A stop from before `since` is an old one, unless another process is there to obey it.
    """

    def __init__(
        self, log: StrPath | None, fit_id: str, since: float, **facts: Unpack[Facts]
    ) -> None:
        self._fit_id = fit_id
        self._since = since
        super().__init__(log, ranks=Alone(), **facts)

    def _begin(self) -> None:
        self.id = self._fit_id
        members = _members(self.path)
        # Before `declare_process`, so that the end comes before the exit.
        at_exit(members, self._leave)
        self._process = declare_process(self.path)
        is_alone = members.try_alone()
        if not is_alone:
            members.join()  # Waits for the first to write the start.
        is_first = next(start_rows(self.path), {}).get("id") != self.id
        if is_alone and not self._has_new_stop():
            # The stops of this fit's earlier trials say why they ended.
            self._old_stops = OldStops(self.stop_file, with_bags=is_first)
        if is_first:
            self._start(self._facts)
        members.join()

    def _start(self, facts: Mapping[str, object]) -> None:
        # A process that joins has no other row in which to name itself.
        super()._start({**facts, **self._process})

    def _has_new_stop(self) -> bool:
        try:
            return self.stop_file.stat().st_mtime >= self._since
        except OSError:
            return False

    def _leave(self) -> None:
        members = _members(self.path)
        # First, or two that leave together would each see the other.
        members.leave()
        with suppress(OSError):
            if members.try_alone() and not failure() and self.path.exists():
                self.should_stop()  # Acknowledges a stop for the whole sweep.
                self.end()
        members.leave()


class _Members:
    """Each process holds a shared lock, which the system drops however it dies.

    Where there are no locks, each takes itself to be alone.
    """

    def __init__(self, path: Path) -> None:
        self._file: IO[bytes] | None = None
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a+b")

    def try_alone(self) -> bool:
        """If there are no others, any that come wait until this one calls `join`."""
        return self._lock("LOCK_EX", "LOCK_NB")

    def join(self) -> None:
        self._lock("LOCK_SH")

    def leave(self) -> None:
        self._lock("LOCK_UN")

    def _lock(self, *flags: str) -> bool:
        """False if another process is in the way."""
        if sys.platform != "win32" and self._file:
            with suppress(OSError):
                try:
                    fcntl.lockf(self._file, sum(getattr(fcntl, flag) for flag in flags))
                except (BlockingIOError, PermissionError):
                    return False
        return True


@cache  # Closing any copy of the file would drop this process's lock.
def _members(log: Path) -> _Members:
    return _Members(log.with_name(f".{log.name}.lock"))
