"""Where a fit's log and stop file are: as the code says, or else as `run` does."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from ._log_folder import LogFolder, logs_in
from ._messages import say
from ._params import plain_params
from ._ranks import is_importing_script
from ._stop import StrPath


class Location:
    """The paths are absolute, so that they survive a change of directory."""

    def __init__(
        self, log: StrPath | None, params: Mapping[str, object] | None, is_leader: bool
    ) -> None:
        self._to_ask: LogFolder | None = None
        folder = _exported_folder()
        if folder and not log:
            shared = LogFolder(folder)
            if is_leader and not is_importing_script():
                self._set(shared.claim(plain_params(params or {})))
            else:
                self._set(folder / "unclaimed" / "metrics.jsonl")
                self._to_ask = shared
                if is_importing_script():
                    self.find_leaders()
            return
        path = log_path(log)
        self._set(path)
        real = Path(os.path.realpath(path))
        watched = folder or os.environ.get("STOPWATCH_LOG")
        if watched and Path(os.path.realpath(watched)) not in (real.parents if folder else [real]):
            advice = "pass it --log, or name no log here"
            say(f"logging to {path}, but `run` watches {watched}; {advice}")
        elif not folder and (stop_file := os.environ.get("STOPWATCH_STOP_FILE")):
            self._stop_file = Path(stop_file).absolute()

    @property
    def log(self) -> Path:
        return self._log

    @property
    def stop_file(self) -> Path:
        return self._stop_file

    def find_leaders(self) -> None:
        """For a process that claims no log, and must look for the stop by itself."""
        if self._to_ask and (log := self._to_ask.of_leader(is_importing_script())):
            self._set(log)
            self._to_ask = None

    def refresh(self) -> None:
        """NFS trusts that a file is missing for up to a minute, unless its folder is opened."""
        with suppress(OSError):
            os.close(os.open(self._stop_file.parent, os.O_RDONLY))

    def _set(self, log: Path) -> None:
        self._log, self._stop_file = log, Path(f"{log}.stop")


def log_path(log: StrPath | None) -> Path:
    """The log, unless each fit is to claim one."""
    return Path(log or os.environ.get("STOPWATCH_LOG") or "run.jsonl").absolute()


def fixed_log(log: StrPath | None) -> Path | None:
    """None if each fit is to claim one."""
    return None if _exported_folder() and not log else log_path(log)


def possible_logs(log: Path | None) -> list[Path]:
    """Of a `fixed_log`."""
    folder = _exported_folder()
    return [log] if log else logs_in(folder) if folder else []


def earlier_logs() -> list[Path]:
    """Those of the runs that `run` says this one may continue."""
    return [Path(log) for log in os.environ.get("STOPWATCH_EARLIER", "").split(os.pathsep) if log]


def is_earlier_named() -> bool:
    """Whether the user has said, with `run --resume`, which run this one continues."""
    return os.environ.get("STOPWATCH_RESUME") == "1"


@lru_cache(maxsize=1024, typed=True)  # A bag asks at each poll.
def for_bag(path: Path, bag: str | int | None) -> Path:
    return path if bag is None else Path(f"{path}.{quote(str(bag), safe='')}")


def _exported_folder() -> Path | None:
    folder = os.environ.get("STOPWATCH_LOG_DIR")
    return Path(folder).absolute() if folder else None
