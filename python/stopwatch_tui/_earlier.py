"""Reads what earlier fits left in a weights' folder. Nothing here writes."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ._contenders import Evaluation
from ._log_file import parse_row
from ._place import LOCK, RECORD, VERSION
from ._process import Lock, this_process
from ._snapshot import Snapshot
from ._stop import Point, StrPath

_UNREADABLE = (OSError, LookupError, TypeError, ValueError, AttributeError)


@dataclass(eq=False)
class EarlierFit:
    """A fit's record, as `Place` wrote it."""

    place: Path
    held: list[Evaluation] = field(default_factory=list)
    """Those that were saved. Their files may be gone."""
    id: str | None = None
    bag: str | int | None = None
    process: str | None = None
    own_command: frozenset[int] = frozenset()
    command: frozenset[int] = frozenset()
    """That of the first fit in a chain of resumes, which may have other flags."""
    began: float = 0
    last_seen: float = 0
    parent: str | None = None
    """The name of the place of the fit that it resumed."""
    resumed_at: Point | None = None
    reached: list[tuple[Point, int]] = field(default_factory=list)
    """Where it evaluated or resumed, with the count of evaluations up to there."""
    is_count_known: bool = True
    """False after a resume that found no record of the evaluations before it."""
    marks: set[int] = field(default_factory=set)
    kept: Point | None = None
    """What `finish` returned. None for a fit that never finished."""

    @property
    def is_running(self) -> bool:
        return self.process != this_process() and Lock(self.place / LOCK).is_held_elsewhere()


def read_fit(place: Path) -> EarlierFit | None:
    try:
        header, *rows = filter(None, map(parse_row, (place / RECORD).read_bytes().splitlines()))
        if header["version"] != VERSION:
            return None
        fit = EarlierFit(place, id=header["id"], bag=header["bag"], process=header["process"])
        fit.command = fit.own_command = frozenset(header["command"])
        fit.began = fit.last_seen = header["time"]
        held: dict[str, Evaluation] = {}
        for row in rows:
            fit.last_seen = row["time"]
            if "held" in row:
                snapshot = Snapshot(place / row["path"], row["files"])
                number = row.get("number") or math.inf
                point = Point(**row["held"])
                held[row["path"]] = Evaluation(point, row["values"], snapshot, number)
            elif "resumed" in row:
                fit.resumed_at, fit.parent = Point(**row["resumed"]), row["parent"]
                fit.command = frozenset(row["command"] or fit.command)
                fit.is_count_known = row.get("is_count_known", True)
                fit.reached.append((fit.resumed_at, row["count"]))
            elif "evaluated" in row:
                fit.reached.append((Point(**row["evaluated"]), row["count"]))
                fit.kept = None
            elif "mark" in row:
                fit.marks.add(row["mark"])
            elif "finished" in row:
                fit.kept = Point(**row["finished"])
    except _UNREADABLE:
        return None
    fit.held = list(held.values())
    return fit


def find_fit(folder: Path, place: StrPath) -> EarlierFit | None:
    """In `folder` first, which may have been moved since the checkpoint named the place."""
    return read_fit((folder / Path(place).name).absolute()) or read_fit(Path(place).absolute())


def places_in(folder: Path) -> list[Path]:
    try:
        return sorted(record.parent for record in folder.glob(f"*/{RECORD}"))
    except OSError:
        return []


def read_version_1(folder: Path) -> EarlierFit | None:
    """Version 1 had the files of one fit in the folder itself, listed in `.index`."""
    try:
        return from_version_1(folder, json.loads((folder / ".index").read_bytes()))
    except _UNREADABLE:
        return None


def from_version_1(folder: Path, index: Iterable[Mapping[str, Any]]) -> EarlierFit:
    """Lightning's checkpoints hold such an index too. The weights are used where they are."""
    fit = EarlierFit(folder)
    for row in index:
        if row["snapshot"]:
            named = Path(row["snapshot"])
            # The folder may have been moved.
            if path := next(filter(Path.exists, [folder / named.name, named]), None):
                point = Point(row["epoch"], row["step"])
                fit.held.append(Evaluation(point, row["values"], Snapshot(path, {})))
    return fit


def bytes_held(places: Iterable[Path]) -> int:
    """A file that a resume has linked counts once."""
    sizes = {}
    for place in places:
        with suppress(OSError):  # A running fit is deleting.
            for path in place.glob("*/**/*"):
                if path.is_file():
                    status = path.lstat()
                    sizes[status.st_ino] = status.st_size
    return sum(sizes.values())
