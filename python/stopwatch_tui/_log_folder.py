"""Under `run --log FOLDER`: a log for each fit, and the same one again for a job's restart.

    sweep/train-3/metrics.jsonl
    sweep/train-3/.claim-1        which job and process took the folder
    sweep/train-3/.claim-2        the process that took it over
    sweep/.process-3f9a01-4242    locked for as long as that process lives

A claim is a file that only one process can create, which holds between hosts too.
"""

from __future__ import annotations

import itertools
import os
import re
import socket
import sys
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ._exit import at_exit
from ._log_file import encode, last_row, parse_row
from ._process import Lock, command, this_process

_LOG = "metrics.jsonl"
_QUIET_SECONDS = 60

_locks: dict[Path, bool] = {}
_turns: Counter[int] = Counter()


class LogFolder:
    """One fit's use of the folder. Each rank makes one for each fit, in the same order."""

    def __init__(self, path: Path) -> None:
        self._path = path
        _turns[os.getpid()] += 1
        self._turn = _turns[os.getpid()]

    def claim(self, params: Mapping[str, object]) -> Path:
        """The log of the one fit that this restarts, or else a new one."""
        job = sorted(command(f"{name}={value}" for name, value in params.items()))
        with suppress(OSError):
            self._path.mkdir(parents=True, exist_ok=True)
            claim = {
                "job": job,
                "process": this_process(),
                "is_locked": self._show_life(),
                "host": socket.gethostname(),
                "turn": self._turn,
                "groups": [_torch_group(), _family(os.getpid())],
            }
            left = [
                (folder, number)
                for folder, number, theirs in self._claims()
                if theirs.get("job") == job and self._is_cut_off(folder / _LOG, theirs)
            ]
            if len(left) == 1 and _create(left[0][0] / f".claim-{left[0][1] + 1}", claim):
                return left[0][0] / _LOG
            folder = self._new_folder()
            _create(folder / ".claim-1", claim)
            return folder / _LOG
        # Logging will say what is wrong, and go on if it mends.
        return self._path / f"{_script()}-{this_process()}-{self._turn}" / _LOG

    def of_leader(self, is_spawned: bool) -> Path | None:
        """What rank 0, or the parent of a spawned worker, has claimed for this fit so far."""
        group = _family(os.getppid()) if is_spawned else _torch_group()
        for folder, _, claim in self._claims():
            is_ours = group and group in claim.get("groups", []) and claim["turn"] == self._turn
            if is_ours and not self._is_dead(claim):
                return folder / _LOG
        return None

    def _claims(self) -> list[tuple[Path, int, dict[str, Any]]]:
        """Each folder's last. One that is still being written is empty."""
        found = []
        with suppress(OSError):
            for folder in self._path.iterdir():
                with suppress(OSError):
                    number = 1
                    while (folder / f".claim-{number + 1}").exists():
                        number += 1
                    claim = parse_row((folder / f".claim-{number}").read_bytes())
                    found.append((folder, number, claim))
        return found

    def _is_cut_off(self, log: Path, claim: Mapping[str, Any]) -> bool:
        if claim["process"] == this_process() or not self._is_dead(claim):
            return False
        last = last_row(log)
        if last.get("event") == "end" and "bag" not in last:
            return False
        if claim["host"] == socket.gethostname() or last_row(log, with_exits=True) != last:
            return True
        # Some mounts keep each host's locks to itself.
        written = last.get("time")
        return isinstance(written, (int, float)) and time.time() - written > _QUIET_SECONDS

    def _is_dead(self, claim: Mapping[str, Any]) -> bool:
        return claim["is_locked"] and not Lock(self._sign(claim["process"])).is_held_elsewhere()

    def _show_life(self) -> bool:
        """Whether others will be able to tell that this process has died."""
        sign = self._sign(this_process())
        if sign not in _locks:
            lock = Lock(sign)
            _locks[sign] = lock.take()
            at_exit(sign, lock.release)
        return _locks[sign]

    def _sign(self, process: str) -> Path:
        return self._path / f".process-{process}"

    def _new_folder(self) -> Path:
        script = _script()
        names = (re.fullmatch(rf"{re.escape(script)}-(\d+)", p.name) for p in self._path.iterdir())
        first = max((int(name[1]) for name in names if name), default=0) + 1
        folders = (self._path / f"{script}-{number}" for number in itertools.count(first))
        return next(filter(_is_made, folders))


def logs_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*/{_LOG}"))


def _script() -> str:
    path = Path(sys.argv[0] if sys.argv else "")
    name = path.parent.name if path.stem == "__main__" else path.stem
    return "fit" if name in ("", "-", "-c") else re.sub(r"[^\w-]", "", name)[:64] or "fit"


def _torch_group() -> str | None:
    port = os.environ.get("MASTER_PORT")
    return port and f"{os.environ.get('MASTER_ADDR')}:{port}"


def _family(pid: int) -> str:
    return f"{socket.gethostname()} {pid}"


def _is_made(folder: Path) -> bool:
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    return True


def _create(path: Path, claim: Mapping[str, object]) -> bool:
    try:
        with path.open("x") as file:
            file.write(encode(claim))
    except FileExistsError:
        return False
    return True
