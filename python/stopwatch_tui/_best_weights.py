"""Saves the weights that might turn out best, and loads the right ones at the end."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypedDict

from ._check import Preference
from ._earlier import EarlierFit, find_fit
from ._goals import Goals, Stated
from ._keeper import Keeper
from ._log_file import as_number, numbers
from ._messages import say
from ._ranks import is_importing_script
from ._stop import Mode, Point, StrPath
from ._stopwatch import Stopwatch


class KeepOptions(TypedDict, total=False):
    """The options of `BestWeights` that callbacks pass on."""

    metric: str
    mode: Mode
    folder: StrPath
    start_from: int
    spare_bytes: int
    restore: bool


class NotSavedError(Exception):
    """From a collective `save` that failed, but left no rank waiting."""


class BestWeights:
    """Ends a fit on its best weights.

    `save` and `load` take a path, and may use others beside it. A `save` that works in the
    background must return a `Future`. In a distributed job every rank calls each method together.

    Args:
        metric, mode: Choose by this series, whatever the monitor watches.
        folder: Where each fit gets a place of its own for its weights; `<log>.best` by default.
        start_from: Never keep the first N evaluations, even if a guard's warm-up is shorter.
        spare_bytes: Disk space for beaten records, one of which is the best under a minimum delta.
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
        self._watch = watch
        self._ranks = watch.ranks
        self._save = save
        self._load = load
        self._restore = restore
        self._collective = collective
        self._goals = Goals(Preference(metric, mode), watch)
        self._make_keeper = partial(
            Keeper,
            watch,
            self._goals,
            Path(folder or watch.sibling(".best")).absolute(),
            metric=metric,
            suffix=suffix,
            start_from=start_from,
            spare_bytes=spare_bytes,
        )
        if not is_importing_script():
            _ = self._keeper

    @cached_property
    def _keeper(self) -> Keeper | None:
        """Made at once, except in a spawned worker, which may never train."""
        return self._make_keeper() if self._ranks.is_leader else None

    @property
    def place(self) -> str | None:
        """This fit's own folder, to save in checkpoints for `resume`. Only rank 0 has one."""
        return str(self._keeper.place) if self._keeper else None

    def resume(
        self, *, epoch: float | None = None, step: float | None = None, place: StrPath | None = None
    ) -> None:
        """Carries on from a checkpoint made at this position, with the best weights so far.

        They are those of the fit whose `place` is given. Without one, they are those of the fit in
        `folder` that this job continues, unless that is in doubt.
        """
        at = Point(as_number(epoch), as_number(step))
        # Some scripts call this whether or not they found a checkpoint.
        is_fresh = not place and max(at.position.values(), default=1) <= 0
        if self._keeper and not is_fresh:
            fit = find_fit(self._keeper.place.parent, place) if place else self._predecessor(at)
            self._keeper.inherit(fit, at)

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
        self._watch.log(values, **Point(epoch, step).position)
        self._consider(values, Point(as_number(epoch), as_number(step)))

    def finish(self) -> Point | None:
        """Loads the best weights, deletes this fit's others, and returns their point and path.

        Returns None, with the weights as they are, if nothing can be called the best.
        """
        keeper = self._keeper
        choice = keeper.choose(self._watch.stop or self._watch.requested()) if keeper else None
        best = None
        goal, kept = self._ranks.share(choice) or (None, None)
        if goal and kept and kept.snapshot:
            path = kept.snapshot.path
            best = replace(kept.point, value=kept.values[goal.metric], checkpoint=str(path))
            if keeper:
                loaded = "" if self._restore else " (not loaded)"
                say(f"best weights{loaded}: {best}, {goal.metric} {best.value:.6g}, in {path}")
            if self._restore and kept.snapshot.is_whole():
                self._load(path)
            elif self._restore:
                say(f"this rank cannot see {path}, and keeps its last weights")
        if keeper:
            keeper.finish(choice[1] if choice else None)
        return best

    def _predecessor(self, at: Point, mark: int | None = None) -> EarlierFit | None:
        if not self._keeper:
            return None
        fits = self._keeper.predecessors(at, mark)
        if len(fits) > 1:
            names = ", ".join(fit.place.name for fit in fits)
            advice = "give `resume` its place"
            if fits[0].place.parent != self._keeper.place.parent:
                names = ", ".join(str(fit.place) for fit in fits)
                advice = "name its run's folder with `run --resume`"
            say(f"cannot tell which fit this resumes, of {names}; {advice}")
            return None
        return next(iter(fits), None)

    def _consider(self, values: Mapping[str, object], point: Point) -> None:
        path = None
        try:
            if self._keeper:
                path = self._keeper.admit(point, numbers(values))
        except OSError as error:
            say(f"cannot save the weights, training goes on: {error}")
        is_shared = self._collective and self._ranks.are_joined
        if is_shared:
            path = self._ranks.share(path)
        if path is None:
            return
        try:
            pending: Any = self._save(path)
            if hasattr(pending, "add_done_callback"):  # A `Future`, whose module is slow to import.
                pending.result()
        except BaseException as error:
            if self._keeper:
                self._keeper.abandon(path)
            # After any other error in a shared save, the other ranks may be waiting inside it.
            if not isinstance(error, NotSavedError if is_shared else Exception):
                raise
            say(f"cannot save the weights, training goes on: {error}")
            return
        if self._keeper:
            try:
                self._keeper.hold(path)
            except OSError as error:
                self._keeper.abandon(path)
                say(f"cannot save the weights, training goes on: {error}")


class CallbackWeights(BestWeights):
    """With what a framework's callback can add to a plain loop."""

    def state(self, stated: Stated) -> None:
        if self._keeper:
            self._goals.state(stated)

    def consider(self, values: Mapping[str, object], point: Point) -> None:
        """As `log`, without the row."""
        self._consider(values, point)

    def note_mark(self, mark: int) -> None:
        """Records a fingerprint of the present weights, by which a resume knows this fit."""
        if self._keeper:
            self._keeper.note_mark(mark)

    def resume_by_mark(self, at: Point, mark: int) -> None:
        self.resume_from(self._predecessor(at, mark), at)
        self.note_mark(mark)

    def resume_from(self, fit: EarlierFit | None, at: Point) -> None:
        if self._keeper:
            self._keeper.inherit(fit, at)
