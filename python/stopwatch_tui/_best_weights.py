"""Saves the weights that might turn out best, and loads the right ones at the end."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from ._check import Preference
from ._contenders import Evaluation, best_of, worth_holding
from ._goals import Goals
from ._log_file import as_number, numbers
from ._messages import say
from ._snapshots import Snapshots, discard, final_name, size_of
from ._stop import Mode, Point, StrPath
from ._stopwatch import Stopwatch, position

_MOST_SPARES = 100


class KeepOptions(TypedDict, total=False):
    """The options of `BestWeights` that callbacks pass on."""

    metric: str
    mode: Mode
    folder: StrPath
    start_from: int
    spare_bytes: int
    restore: bool


class BestWeights:
    """Ends a run on the weights that the monitor calls the best.

    `save` and `load` take a path. In a distributed job every rank calls each method together.

    Args:
        metric, mode: Choose by this series, whatever the monitor watches.
        folder: Where the weights go; `<log>.best` by default. One run at a time may use it.
        start_from: Never keep the first N evaluations; the counterpart of `--start-from`.
        spare_bytes: Disk space for beaten records, one of which is the best under a minimum
            delta, or when the stop is seen late.
        restore: Whether `finish` loads the best weights, or only names their file.
        suffix: The ending that `save` needs its path to have.
        collective: Whether `save` must run on every rank, rather than on rank 0 alone. It must
            then return only when all ranks have written.
    """

    def __init__(
        self,
        watch: Stopwatch,
        save: Callable[[Path], object],
        load: Callable[[Path], object],
        *,
        metric: str | None = None,
        mode: Mode | None = None,
        folder: StrPath | None = None,
        start_from: int = 0,
        spare_bytes: int = 2 * 1024**3,
        restore: bool = True,
        suffix: str = "",
        collective: bool = False,
    ) -> None:
        self.history: list[Evaluation] = []
        """The evaluations that set a record. Empty on all ranks but 0."""
        self._watch = watch
        self._ranks = watch.ranks
        self._save = save
        self._load = load
        self._goals = Goals(Preference(metric, mode))
        self._snapshots = Snapshots(Path(folder or watch.sibling(".best")).absolute(), suffix)
        self._warm_up = start_from
        self._spare_bytes = spare_bytes
        self._restore = restore
        self._collective = collective

    def resume(
        self,
        *,
        epoch: float | None = None,
        step: float | None = None,
        history: Iterable[Evaluation] | None = None,
    ) -> None:
        """Carries on from a checkpoint made at this position, with the best weights up to it.

        They are found through the folder's index, unless the checkpoint brought a `history`.
        """
        if not self._ranks.is_leader:
            return
        earlier = self._snapshots.read_index() if history is None else history
        self.history = [old for old in earlier if not old.point.is_after(Point(epoch, step))]
        if self.history:
            self._warm_up = 0
        else:
            say(f"resuming with no earlier weights in {self._snapshots.folder} to compare with")

    def log(
        self,
        values: Mapping[str, object] | None = None,
        /,
        *,
        epoch: float | None = None,
        step: float | None = None,
        **more: object,
    ) -> None:
        """Logs an evaluation of the present weights, and saves them if they might be the best."""
        if epoch is None and step is None:
            raise TypeError("give epoch or step: a stop names the best weights by their position")
        values = {**(values or {}), **more}
        self._watch.log(values, **position(epoch, step))
        partial = None
        if self._ranks.is_leader:
            partial = self._admit(Evaluation(as_number(epoch), as_number(step), numbers(values)))
        if self._collective and self._ranks.are_joined:
            # An error must end the job here: the other ranks are waiting inside `save`.
            if shared := self._ranks.share(partial):
                self._save(shared)
            if partial:
                self._hold(partial)
        elif partial:
            try:
                self._save(partial)
            except Exception as error:
                say(f"cannot save the weights, training goes on: {error}")
                discard(partial)
            else:
                self._hold(partial)

    def finish(self, *, overruled: bool = False) -> Point | None:
        """Loads the best weights, deletes the others, and returns their point and path.

        `overruled` says that training went on past the stop on purpose, so that what came after
        it counts. Returns None, with the weights as they are, if nothing can be called the best.
        """
        best = self._ranks.share(self._choose(overruled) if self._ranks.is_leader else None)
        if best and best.checkpoint and self._restore:
            if Path(best.checkpoint).exists():
                self._load(Path(best.checkpoint))
            else:
                say(f"this rank cannot see {best.checkpoint}, and keeps its last weights")
        return best

    def _held(self) -> list[Evaluation]:
        return [old for old in self.history if old.snapshot and Path(old.snapshot).exists()]

    def _admit(self, new: Evaluation) -> Path | None:
        """Adds a record to the history, and returns where to save its weights."""
        self._goals.learn(new.values)
        goals = self._goals.possible
        if self._warm_up > 0:
            self._warm_up -= bool(goals and goals[0].metric in new.values)
            return None
        held = self._held()
        if held and held[-1].point == new.point and held[-1].values.keys().isdisjoint(new.values):
            # The same weights, on another validation set.
            held[-1].values.update(new.values)
            return None
        if new not in worth_holding([*held, new], goals, spares=0):
            return None
        self.history.append(new)
        try:
            partial = self._snapshots.begin(new.point)
        except OSError as error:
            say(f"cannot save the weights, training goes on: {error}")
            return None
        # Before the save, since a Lightning checkpoint includes this history.
        new.snapshot = str(final_name(partial))
        return partial

    def _hold(self, partial: Path) -> None:
        new = self.history[-1]
        try:
            path = partial.rename(final_name(partial))
            self._watch.checkpoint(path, epoch=new.epoch, step=new.step)
            spares = min(self._spare_bytes // max(size_of(path), 1), _MOST_SPARES)
            self._release_all_but(worth_holding(self._held(), self._goals.possible, spares))
        except OSError as error:
            say(f"cannot store the weights, training goes on: {error}")

    def _release_all_but(self, wanted: list[Evaluation]) -> None:
        for evaluation in self.history:
            if evaluation not in wanted:
                evaluation.snapshot = None
        self._snapshots.keep_only(self.history)

    def _choose(self, overruled: bool) -> Point | None:
        stop = self._watch.stop or self._watch.requested()
        goal = self._goals.final(stop)
        held = self._held()
        fallback = best_of(held, goal) if goal else None
        if goal is None or fallback is None:
            say("keeping the last weights: none were saved for a metric of known direction")
            return None

        named = None if overruled else self._goals.preference.best_in(stop)
        # Up to the stop's best rather than only it: a log begun at a resume lacks earlier bests.
        rivals = [old for old in self.history if not (named and old.point.is_after(named))]
        ideal = best_of(rivals, goal)
        kept = ideal if ideal and ideal in held else fallback
        best = replace(kept.point, value=kept.values[goal.metric], checkpoint=kept.snapshot)

        if ideal and kept is not ideal:
            say(f"the weights of {ideal.point} are not held (see spare_bytes); using the next best")
        elif named and named.is_after(best):
            say(f"the stop names {named}, but {best} scored better (in a warm-up? see start_from)")
        elif named and best.is_after(named):
            say(f"the stop names {named}, whose weights were never saved")
        say(f"best weights: {best}, {goal.metric} {best.value:.6g}, in {best.checkpoint}")
        try:
            self._release_all_but([kept])
        except OSError as error:
            say(f"cannot delete the other weights: {error}")
        return best
