"""A fit's own place in the weights' folder, and its record of what it made there.

    run.jsonl.best/20270102-100000-3f9a01/.record
    run.jsonl.best/20270102-100000-3f9a01/epoch-3/weights.pt

The record is JSON Lines and only grows, so a kill spoils one line at most. A fit deletes nothing
outside its place, and nothing in it that the record does not list. `_earlier` reads it back.
"""

from __future__ import annotations

import itertools
import math
import re
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path

from ._contenders import Evaluation
from ._log_file import LogFile
from ._process import Lock
from ._snapshot import Snapshot
from ._stop import Point

VERSION = 2
RECORD = ".record"
LOCK = ".lock"
_INCOMPLETE = "INCOMPLETE"


class Place:
    def __init__(self, folder: Path, suffix: str, **header: object) -> None:
        self.path = folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        self._suffix = suffix
        self._header = {"version": VERSION, **header}
        self._record = LogFile(self.path / RECORD)
        self._lock = Lock(self.path / LOCK)
        self._is_open = False
        self._open()

    def note(self, **fields: object) -> bool:
        """Whether the line reached the record."""
        if not self._is_open:
            self._open()
        return self._record.append({**fields, "time": time.time()})

    def begin(self, point: Point) -> Path:
        """The path to save to, in a new folder. It never changes, as files may refer to it."""
        folder = self._new_folder(point)
        (folder / _INCOMPLETE).touch()
        return folder / f"weights{self._suffix}"

    def complete(self, path: Path) -> Snapshot:
        (path.parent / _INCOMPLETE).unlink(missing_ok=True)
        snapshot = Snapshot.listed(path)
        if not snapshot.files:
            raise FileNotFoundError(f"nothing had been written to {path} when `save` returned")
        return snapshot

    def abandon(self, path: Path) -> None:
        shutil.rmtree(path.parent, ignore_errors=True)

    def adopt(self, point: Point, snapshot: Snapshot) -> Snapshot:
        """Another fit's weights, linked here; or where they are, if links cannot be made."""
        with suppress(OSError):
            if snapshot.files:
                folder = self._new_folder(point)
                try:
                    return snapshot.linked_into(folder)
                except OSError:
                    shutil.rmtree(folder)
        return snapshot

    def hold(self, evaluation: Evaluation, snapshot: Snapshot) -> bool:
        path = snapshot.path.relative_to(self.path) if self._owns(snapshot) else snapshot.path
        fields = {"values": evaluation.values, "path": str(path), "files": snapshot.files}
        number = evaluation.number if math.isfinite(evaluation.number) else None
        return self.note(held=evaluation.point.position, number=number, **fields)

    def release(self, snapshot: Snapshot) -> None:
        if self._owns(snapshot):
            snapshot.discard()

    def finish(self, kept: Point | None) -> None:
        self.note(finished=kept.position if kept else {})
        self._record.close()
        self._lock.release()
        self._is_open = False

    def remove(self) -> None:
        """For a fit that has finished and holds nothing."""
        with suppress(OSError):
            (self.path / RECORD).unlink()
            self.path.rmdir()

    def free_bytes(self) -> float:
        try:
            return shutil.disk_usage(self.path).free
        except OSError:
            return math.inf

    def _open(self) -> None:
        self._is_open = True
        self._record.append({**self._header, "time": time.time()}, is_vital=True)
        self._lock.take()

    def _owns(self, snapshot: Snapshot) -> bool:
        return snapshot.folder.parent == self.path

    def _new_folder(self, point: Point) -> Path:
        name = re.sub(r",? ", "-", str(point))
        names = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
        folder = next(self.path / name for name in names if not (self.path / name).exists())
        folder.mkdir(parents=True)
        return folder
