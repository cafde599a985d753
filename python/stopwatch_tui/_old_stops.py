"""The stop files that an earlier fit left, told apart from the user's files of like name."""

from __future__ import annotations

import glob
from pathlib import Path

from ._log_file import parse_row
from ._messages import say

_LARGEST_STOP = 64 * 1024


class OldStops:
    """Removes the stop file, and the bags' that are known for such.

    `STOP.md` beside `STOP` is a stop only if a bag is called `md`, so it waits for `remove`.
    """

    def __init__(self, stop_file: Path, *, with_bags: bool = True) -> None:
        pattern = f"{glob.escape(stop_file.name)}.*"
        siblings = list(stop_file.parent.glob(pattern)) if with_bags else []
        self._stamps = {path: stamp for path in [stop_file, *siblings] if (stamp := _stamp(path))}
        self.remove(stop_file)
        for path in siblings:
            if _is_a_stop(path, may_be_empty=stop_file.suffix == ".stop"):
                self.remove(path)

    def __contains__(self, path: Path) -> bool:
        """Whether this file was there before the fit, and has not been written since."""
        return path in self._stamps and self._stamps[path] == _stamp(path)

    def remove(self, path: Path) -> None:
        if path in self:
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                say(f"cannot remove an old stop file, so only `touch` can stop this fit: {error}")
            else:
                del self._stamps[path]


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def _is_a_stop(path: Path, may_be_empty: bool) -> bool:
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_STOP:
            return False
        content = path.read_bytes()
    except OSError:
        return False
    return parse_row(content).keys() >= {"version", "reason"} if content else may_be_empty
