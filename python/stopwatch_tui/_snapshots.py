"""A folder of saved weights, with an index from which a resumed job picks them up."""

from __future__ import annotations

import json
import re
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ._contenders import Evaluation
from ._stop import Point

_PARTIAL = "partial-"
# Only names of this shape are ever deleted: the folder may hold the user's files too.
_OWN_NAME = re.compile(rf"({_PARTIAL})?(epoch|step)-.*-sw[0-9a-f]{{8}}(\..*)?")


class Snapshots:
    """A snapshot is a file or a folder. It has its final name only once it is whole."""

    def __init__(self, folder: Path, suffix: str) -> None:
        self.folder = folder
        self._suffix = suffix
        self._index = folder / ".index"

    def begin(self, point: Point) -> Path:
        """The path to save to. Unique, so that no other run's weights can pass for these."""
        self.folder.mkdir(parents=True, exist_ok=True)
        place = re.sub(r",? ", "-", str(point))
        return self.folder / f"{_PARTIAL}{place}-sw{secrets.token_hex(4)}{self._suffix}"

    def read_index(self) -> list[Evaluation]:
        try:
            return [Evaluation(**fields) for fields in json.loads(self._index.read_bytes())]
        except (OSError, ValueError, TypeError):
            return []

    def keep_only(self, evaluations: Iterable[Evaluation]) -> None:
        """Writes the index, and then deletes every snapshot that it does not name."""
        rows = [asdict(evaluation) for evaluation in evaluations]
        partial = self._index.with_suffix(".partial")
        partial.write_text(json.dumps(rows))
        partial.replace(self._index)
        named = {Path(row["snapshot"]).name for row in rows if row["snapshot"]}
        for path in self.folder.iterdir():
            if _OWN_NAME.fullmatch(path.name) and path.name not in named:
                discard(path)


def final_name(partial: Path) -> Path:
    return partial.with_name(partial.name.removeprefix(_PARTIAL))


def discard(snapshot: Path) -> None:
    with suppress(OSError):
        if snapshot.is_dir():
            shutil.rmtree(snapshot)
        else:
            snapshot.unlink()


def size_of(snapshot: Path) -> int:
    return sum(path.stat().st_size for path in [snapshot, *snapshot.rglob("*")])
