"""The files of one save."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class Snapshot:
    """What `save` wrote, listed as it returned. Files that turn up later are someone else's."""

    path: Path
    """What `save` was given. It may have written beside it, too or instead."""
    files: Mapping[str, int]
    """Sizes, by path from `folder`."""

    @classmethod
    def listed(cls, path: Path) -> Snapshot:
        """All that `path`'s folder holds."""
        folder = path.parent
        sizes = {file.relative_to(folder).as_posix(): size for file, size in _sizes(folder)}
        return cls(path, sizes)

    @property
    def folder(self) -> Path:
        return self.path.parent

    @property
    def size(self) -> int:
        return sum(self.files.values())

    def is_whole(self) -> bool:
        """False once a file has gone, or if a host that went down left one short."""
        try:
            return self.folder.is_dir() and all(
                (self.folder / name).lstat().st_size >= size for name, size in self.files.items()
            )
        except OSError:
            return False

    def linked_into(self, folder: Path) -> Snapshot:
        """The same files under a second name, which outlasts the first and takes no space."""
        for name in self.files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.link(self.folder / name, folder / name)
        return replace(self, path=folder / self.path.name)

    def discard(self) -> None:
        for name in self.files:
            with suppress(OSError):
                (self.folder / name).unlink()
        for folder, _, _ in os.walk(self.folder, topdown=False):
            with suppress(OSError):  # It holds a file of the user's.
                Path(folder).rmdir()


def _sizes(folder: Path) -> Iterator[tuple[Path, int]]:
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            yield from _sizes(path)
        else:
            yield path, path.lstat().st_size
