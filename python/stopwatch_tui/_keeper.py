"""Rank 0's books: which weights are held, and when they may go."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import islice
from pathlib import Path

from ._contenders import Evaluation, Goal, best_of, worth_holding
from ._earlier import EarlierFit, bytes_held, places_in, read_fit, read_version_1
from ._earlier_runs import EarlierRuns
from ._gaps import Gaps
from ._goals import Goals
from ._lineage import latest_attempt, predecessors
from ._location import is_earlier_named
from ._log_file import start_rows
from ._messages import in_words, say
from ._place import Place
from ._process import command, this_process
from ._stop import Point, Stop
from ._stopwatch import Stopwatch

_MOST_SPARES = 100


class Keeper:
    """Weights go only after better ones are whole and on record, and never once handed back."""

    def __init__(
        self,
        watch: Stopwatch,
        goals: Goals,
        folder: Path,
        *,
        metric: str | None,
        suffix: str,
        start_from: int,
        spare_bytes: int,
    ) -> None:
        self._watch = watch
        self._goals = goals
        self._start_from = start_from
        self._spare_bytes = spare_bytes
        settings = {
            **watch.facts.get("params", {}),
            " log": watch.path,
            " metric": metric,
            " suffix": suffix,
        }
        self._command = command(f"{name}={value}" for name, value in settings.items())
        self._count = 0
        self._is_count_known = True
        self._gaps = Gaps()
        self._latest: Evaluation | None = None
        self._records: list[Evaluation] = []
        self._held: list[Evaluation] = []
        self._handed_back: list[Evaluation] = []
        self._is_short_of_space = False
        if size := bytes_held(places_in(folder)):
            say(f"earlier fits hold {in_words(size)} in {folder}; delete those you do not need")
        self._place = Place(
            folder,
            suffix,
            id=watch.id,
            bag=watch.bag_name,
            process=this_process(),
            command=sorted(self._command),
        )

    @property
    def place(self) -> Path:
        return self._place.path

    def note_mark(self, mark: int) -> None:
        self._place.note(mark=mark)

    def predecessors(self, at: Point, mark: int | None) -> list[EarlierFit]:
        others = self._others()
        here = predecessors(others, at, self._command, mark)
        if (is_earlier_named() or not here) and (fits := self._runs().predecessors(at, mark)):
            return fits
        if here or any(fit.reached and not fit.resumed_at for fit in others):
            return here
        # It says nothing of its job, so it counts only until another is begun in its folder.
        old = read_version_1(self.place.parent)
        return [old] if old else []

    def inherit(self, fit: EarlierFit | None, at: Point) -> None:
        """Takes over what `fit` holds. That includes weights from past `at`: they were trained."""
        attempts = [*self._others(), *self._runs().fits]
        fit = latest_attempt(attempts, fit, at, self._command) if fit else EarlierFit(Path())
        self._declare_resume(fit)
        found = [old for old in fit.held if old.snapshot and old.snapshot.is_whole()]
        counts = [count for point, count in fit.reached if not point.is_after(at)]
        self._count = max(counts, default=self._start_from if found else 0)
        self._is_count_known = bool(counts) and fit.is_count_known
        for old in found:
            self._goals.learn(old.values)
            if old.snapshot:
                old.snapshot = self._place.adopt(old.point, old.snapshot)
                self._place.hold(old, old.snapshot)
        self._records += found
        self._held += found
        # Last, so that a kill before it leaves `fit` to be resumed again.
        lineage = {"parent": fit.place.name, "command": sorted(fit.command)}
        self._place.note(
            resumed=at.position, count=self._count, is_count_known=self._is_count_known, **lineage
        )
        if found:
            say(f"resuming with the best weights so far, from {fit.place}")
        else:
            say(f"resuming with no earlier weights in {self.place.parent} to compare with")

    def admit(self, point: Point, values: dict[str, float]) -> Path | None:
        """Takes note of an evaluation. Returns where to save its weights, if they set a record."""
        self._goals.learn(values)
        goals = self._goals.possible
        new = self._latest
        if not (new and new.point == point and _agree(new.values, values)):
            new = self._latest = Evaluation(point, {})
        # Otherwise these are the same weights, measured on another set or by another hook.
        added = values.keys() - new.values.keys()
        new.values.update(values)
        self._gaps.note(goals, new.values, self._warm_up, self._count)
        if not any(goal.metric in added for goal in goals):
            return None
        if goals[0].metric in added:
            self._count += 1
            self._place.note(evaluated=point.position, count=self._count)
        new.number = self._count + (goals[0].metric not in new.values)
        if new.snapshot:
            self._place.hold(new, new.snapshot)
            return None
        if new.number <= self._warm_up:
            return None
        self._forget_the_missing()
        if new not in worth_holding([*self._judged(self._held), new], goals, spares=0):
            return None
        if new not in self._records[-1:]:
            self._records.append(new)
        self._make_room()
        return self._place.begin(point)

    def hold(self, path: Path) -> None:
        """Follows `admit`, once the weights are at its path."""
        new = self._records[-1]
        new.snapshot = snapshot = self._place.complete(path)
        self._held.append(new)
        shown = path if path.exists() else snapshot.folder
        self._watch.checkpoint(shown, epoch=new.point.epoch, step=new.point.step)
        if self._place.hold(new, snapshot):
            spares = 0 if self._is_short_of_space else self._spare_bytes // max(snapshot.size, 1)
            self._release_all_but(min(spares, _MOST_SPARES))

    def abandon(self, path: Path) -> None:
        self._place.abandon(path)

    def choose(self, stop: Stop | None) -> tuple[Goal, Evaluation] | None:
        goal = self._goals.final(stop)
        self._held = [old for old in self._held if old.snapshot and old.snapshot.is_whole()]
        fallback = best_of(self._judged(self._held), goal) if goal else None
        if goal is None or fallback is None:
            which = (
                "after the warm-up" if goal and self._warm_up else "for a metric of known direction"
            )
            say(f"keeping the last weights: none were saved {which}")
            return None
        ideal = best_of(self._judged(self._records), goal, stop)
        if gap := self._gaps.describe(goal, self._warm_up):
            say(gap)
        kept = ideal if ideal and ideal in self._held else fallback
        named = stop.best if stop and stop.metric == goal.metric else None
        if ideal and kept is not ideal:
            say(f"the weights of {ideal.point} are not held (see spare_bytes); using the next best")
        elif named and not named.is_at(kept.point) and _beats(named, kept, goal):
            say(f"the stop names {named}, whose weights were not saved; using the best that were")
        elif named and named.is_after(kept.point):
            say(f"the stop names {named}, but {kept.point} scored better (see start_from)")
        elif named and kept.point.is_after(named):
            say(f"the stop names {named}, but {kept.point} came later and scored better")
        return goal, kept

    def finish(self, kept: Evaluation | None) -> None:
        """Deletes the other weights. With none chosen, each series' best stays."""
        if kept:
            self._handed_back.append(kept)
            self._release([old for old in self._held if old is not kept])
        else:
            self._release_all_but(spares=0)
        self._latest = None
        self._place.finish(kept.point if kept else None)
        if not self._held and not self._handed_back:
            self._place.remove()

    @property
    def _warm_up(self) -> int:
        # After a resume from an unknown count, the guard's warm-up may be long over.
        return max(self._start_from, self._goals.warm_up if self._is_count_known else 0)

    def _judged(self, evaluations: list[Evaluation]) -> list[Evaluation]:
        warm_up = self._warm_up
        return [old for old in evaluations if old.number > warm_up]

    def _declare_resume(self, fit: EarlierFit) -> None:
        """Not after a fit that finished, where this may as well be a second phase."""
        if "resume" not in self._watch.facts and self._watch.bag_name is None and not fit.kept:
            ids = (row.get("id") for row in start_rows(self._watch.path))
            before = list(islice((old for old in ids if old != self._watch.id), 1))
            if not before or (fit.id and before == [fit.id]):
                self._watch.declare(resume=True)

    def _runs(self) -> EarlierRuns:
        return EarlierRuns(self.place.parent, self._watch.bag_name, self._command)

    def _others(self) -> list[EarlierFit]:
        fits = [read_fit(place) for place in places_in(self.place.parent) if place != self.place]
        return [fit for fit in fits if fit and fit.bag == self._watch.bag_name]

    def _forget_the_missing(self) -> None:
        """A best whose files were deleted must not keep worse weights from being saved."""
        while missing := [
            best
            for best in worth_holding(self._judged(self._held), self._goals.possible, spares=0)
            if not (best.snapshot and best.snapshot.is_whole())
        ]:
            self._held = [old for old in self._held if old not in missing]

    def _make_room(self) -> None:
        if not (self._held and (last := self._held[-1].snapshot)):
            return
        free = self._place.free_bytes()
        if free < 2 * last.size and not self._is_short_of_space:
            self._is_short_of_space = True
            say(
                f"the disk is nearly full: a save takes {in_words(last.size)}, and "
                f"{in_words(free)} are free in {self.place.parent}; holding no spare weights"
            )
            self._release_all_but(spares=0)

    def _release_all_but(self, spares: int) -> None:
        goals = self._goals.possible
        wanted = worth_holding(self._judged(self._held), goals, spares)
        wanted += worth_holding(self._held, goals, spares=0)  # A warm-up may be cut short again.
        self._release([old for old in self._held if old not in wanted])

    def _release(self, evaluations: list[Evaluation]) -> None:
        for old in evaluations:
            if old.snapshot and old not in self._handed_back:
                self._held.remove(old)
                self._place.release(old.snapshot)
                old.snapshot = None


def _beats(named: Point, kept: Evaluation, goal: Goal) -> bool:
    if named.value is None:
        return False
    return goal.cost(Evaluation(named, {goal.metric: named.value})) < goal.cost(kept)


def _agree(known: Mapping[str, float], values: Mapping[str, float]) -> bool:
    return all(
        known[name] == values[name] or (math.isnan(known[name]) and math.isnan(values[name]))
        for name in known.keys() & values.keys()
    )
