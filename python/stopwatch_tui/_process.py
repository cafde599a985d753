"""What tells one job's process from another's."""

from __future__ import annotations

import os
import re
import secrets
import sys
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

if sys.platform != "win32":
    import fcntl

_TOKEN = secrets.token_hex(6)
_FLAG = re.compile(r"--?[a-zA-Z]|[^=]+=")
_RESUMES = re.compile(r"[^= ]*(resum|restore|continue)|(-r|--ckpt|--checkpoint)([= ]|$)")
"""Arguments that say how a job goes on, and not which job it is."""
_JOB_VARIABLE = re.compile(r"(.*_)?(FOLD|SEED|TRIAL|ARRAY_TASK|ARRAY_?INDEX)(_ID)?")


def this_process() -> str:
    """Unlike a pid, which a container hands out again at each restart."""
    return f"{_TOKEN}-{os.getpid()}"


def command(settings: Iterable[str]) -> frozenset[int]:
    """How this job was started, in parts that can be compared. Hashed, as they may be secret."""
    script, *words = sys.argv or [""]
    if script == "-c" and sys.version_info >= (3, 10):
        script = str(zlib.crc32(os.fsencode(sys.orig_argv[-len(sys.argv)])))
    parts, flag = [*settings], ""
    for word in words:
        # Each value with its flag, so that `--lr 1 --decay 2` is not `--lr 2 --decay 1`.
        if _FLAG.match(word):
            flag, word = word, ""
        parts.append(f"{flag} {word}".strip())
    parts = [Path(script).name, *(part for part in parts if not _RESUMES.match(part))]
    parts += (f"{name}={os.environ[name]}" for name in os.environ if _JOB_VARIABLE.fullmatch(name))
    return frozenset(zlib.crc32(part.encode(errors="replace")) for part in parts)


class Lock:
    """Held for as long as a fit runs, and dropped by the system however it dies.

    Where there are no locks, no fit is known to be running.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: IO[bytes] | None = None

    def take(self) -> bool:
        if sys.platform != "win32":
            with suppress(OSError):
                self._file = self._path.open("wb")
                # Not `flock`, which forked data loaders would go on holding.
                fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
        return False

    def release(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
                self._path.unlink()
            self._file = None

    def is_held_elsewhere(self) -> bool:
        """Not for a lock of this process: looking would release it."""
        if sys.platform != "win32":
            with suppress(OSError), self._path.open("rb") as file:
                try:
                    fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except (BlockingIOError, PermissionError):
                    return True
        return False

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_file": None}
