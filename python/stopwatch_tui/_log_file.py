"""JSON Lines files, written and read without ever raising."""

from __future__ import annotations

import json
import mmap
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any

from ._messages import say


def as_number(value: Any) -> float | None:
    """The number in a Python, NumPy or tensor scalar; None for anything else."""
    if isinstance(value, (str, bytes)):
        return None
    try:
        # `item` keeps integers whole and accepts a tensor that requires a gradient.
        number = value.item() if hasattr(value, "item") else value
        return number if isinstance(number, int) else float(number)
    except Exception:  # Each array library has its own error for "not a scalar".
        return None


def numbers(values: Mapping[str, object], prefix: str = "") -> dict[str, float]:
    """A row's series, named as the monitor names them."""
    found = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            found.update(numbers(value, f"{prefix}{name}/"))
        elif name not in ("epoch", "step") and (number := as_number(value)) is not None:
            found[f"{prefix}{name}"] = number
    return found


def _as_json(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else as_number(value)


encode = json.JSONEncoder(default=_as_json, separators=(",", ":"), skipkeys=True).encode


class LogFile:
    """Each row is one unbuffered write, so a reader never waits for half a line."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: FileIO | None = None
        self._failing = False
        self._owed = b""

    def defer(self, row: Mapping[str, object]) -> None:
        """It goes out in one write with the next, so that no reader sees it alone."""
        self._owed += f"{encode(row)}\n".encode()

    def append(self, row: Mapping[str, object], *, is_vital: bool = False) -> bool:
        """Whether the row was written. If not, a vital one goes out ahead of the next."""
        line = self._owed
        try:
            line += f"{encode(row)}\n".encode()
            if self._file is None:
                self._file = self._open()
            if self._file.write(line) != len(line):
                raise OSError("only part of a row was written")
        except Exception as error:
            if not self._failing:
                say(f"cannot log to {self._path}, training goes on: {error}")
            self._failing = True
            self.close()
            if is_vital:
                self._owed = line
            return False
        self._failing = False
        self._owed = b""
        return True

    def close(self) -> None:
        """The next row, if there is one, opens the file again."""
        if self._file is not None:
            with suppress(OSError):
                self._file.close()
            self._file = None

    def _open(self) -> FileIO:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        file = FileIO(self._path, "a+")
        # A writer that died in mid-line would otherwise spoil the next row too.
        if file.seekable() and file.tell() > 0:
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                file.write(b"\n")
        return file

    def __getstate__(self) -> dict[str, object]:
        # Frameworks pickle their callbacks, and an open file cannot be pickled.
        return {**self.__dict__, "_file": None}


def parse_row(line: bytes) -> dict[str, Any]:
    """Empty for a line that a kill cut short."""
    try:
        row = json.loads(line)
    except ValueError:
        return {}
    return row if isinstance(row, dict) else {}


def rows_backwards(path: Path, opening: bytes = b"{") -> Iterator[dict[str, Any]]:
    """The rows that open so, the last first."""
    # An empty file cannot be mapped.
    with suppress(OSError, ValueError):
        if not path.is_file():  # Opening a named pipe would wait for a writer.
            return
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
            start = len(text)
            while start > 0:
                text.seek(start := text.rfind(b"\n" + opening, 0, start) + 1)
                if (line := text.readline()).startswith(opening):
                    yield parse_row(line)


def last_row(path: Path, *, with_exits: bool = False) -> dict[str, Any]:
    """Empty if there is none. A process's exit says nothing of how far its fit had got."""
    return next(
        (row for row in rows_backwards(path) if with_exits or row.get("event") != "exit"), {}
    )


def start_rows(path: Path) -> Iterator[dict[str, Any]]:
    """The last first."""
    return rows_backwards(path, b'{"event":"start"')
