"""The fits that a resume may continue in earlier `run`s, each of which had its own folder."""

from __future__ import annotations

from pathlib import Path

from ._earlier import EarlierFit, places_in, read_fit, read_version_1
from ._lineage import predecessors
from ._location import earlier_logs, for_bag, is_earlier_named
from ._stop import Point


class EarlierRuns:
    def __init__(self, own_folder: Path, bag: str | int | None, command: frozenset[int]) -> None:
        folders = (for_bag(Path(f"{log}.best"), bag) for log in earlier_logs())
        self._folders = [folder for folder in dict.fromkeys(folders) if folder != own_folder]
        self._command = command
        self._by_run = [self._read(folder) for folder in self._folders]

    @property
    def fits(self) -> list[EarlierFit]:
        return [fit for fits in self._by_run for fit in fits]

    def predecessors(self, at: Point, mark: int | None) -> list[EarlierFit]:
        """As in one folder, but the last of several runs is not preferred. Several is a doubt."""
        found = []
        for fits in self._by_run:
            ours = [fit for fit in fits if fit.command == self._command or mark in fit.marks]
            found += predecessors(ours, at, self._command, mark)
        found = [fit for fit in found if mark in fit.marks] or found
        # A launch that failed at once has nothing to hand on.
        found = [fit for fit in found if fit.reached]
        parents = {fit.place.name: fit.parent for fit in self.fits}
        ancestors = set()
        for name in (fit.parent for fit in found):
            while name and name not in ancestors:
                ancestors.add(name)
                name = parents.get(name)
        found = [fit for fit in found if fit.place.name not in ancestors]
        if is_earlier_named() and not self.fits:
            return list(filter(None, map(read_version_1, self._folders)))
        return found

    def _read(self, folder: Path) -> list[EarlierFit]:
        """Those of this job are given its command, from which their log's path sets them apart."""
        fits = list(filter(None, map(read_fit, places_in(folder))))
        ours = [
            fit
            for fit in fits
            if any(len(theirs - self._command) <= 1 for theirs in (fit.command, fit.own_command))
        ]
        for fit in ours or (fits if is_earlier_named() else []):
            fit.command = fit.own_command = self._command
        return fits
