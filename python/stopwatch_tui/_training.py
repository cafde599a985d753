"""What the callbacks of Keras, Lightning and transformers share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from ._best_weights import CallbackWeights, KeepOptions
from ._earlier import EarlierFit
from ._location import Location
from ._log_file import start_rows
from ._loop import Loop
from ._ranks import Ranks
from ._stop import Point, StrPath
from ._stopwatch import Facts, Stopwatch


class Model(Protocol):
    suffix: str

    def save(self, path: Path) -> None:
        """Runs on every rank."""

    def load(self, path: Path) -> None: ...

    def identity(self) -> object:
        """Equal for as long as the model is neither replaced, changed nor set up anew."""

    def remember(self) -> Callable[[], object] | None:
        """Copies the present state, and returns what puts it back. None if that cannot be done."""


class Training:
    """One callback's fits. Positions are given as the framework counts them within a call."""

    def __init__(self, log: StrPath | None, options: KeepOptions) -> None:
        self._log = log
        self._options = options
        self._loop = Loop()
        self._put_back: Callable[[], object] | None = None
        self._done = self._offset = Point(0, 0)
        self._logged: tuple[Point, set[str]] = (Point(), set())
        self._fit: tuple[Stopwatch, CallbackWeights] | None = None

    @property
    def watch(self) -> Stopwatch:
        assert self._fit
        return self._fit[0]

    @property
    def weights(self) -> CallbackWeights:
        assert self._fit
        return self._fit[1]

    @property
    def place(self) -> str | None:
        return self.weights.place if self._fit else None

    @property
    def is_stopped(self) -> bool:
        return self._fit is not None and self.watch.stop is not None

    def begin(
        self,
        model: Model,
        done: Point,
        facts: Facts,
        *,
        ranks: Ranks | None = None,
        defaults: KeepOptions | None = None,
        resumed: EarlierFit | None = None,
    ) -> bool:
        """Whether this call is a new fit. `done` is the epochs and steps that it starts from."""
        ranks = ranks or Ranks()
        put_back, self._put_back = self._put_back, None
        if ranks.share(self._loop.begin(None if facts.get("resume") else model.identity())):
            # The last call ended on the best weights in case it was the last. Training on from
            # them would be another training than the loop's.
            if put_back and not self.is_stopped:
                put_back()
            self._offset = Point(
                max(0, (self._done.epoch or 0) - (done.epoch or 0)),
                max(0, (self._done.step or 0) - (done.step or 0)),
            )
            if not self.is_stopped:
                plan = self._shift(Point(facts.get("total_epochs"), facts.get("total_steps")))
                self.watch.carry_on(total_epochs=plan.epoch, total_steps=plan.step)
            return False
        location = Location(self._log, facts.get("params"), ranks.is_leader)
        if resumed and resumed.id and facts.get("resume"):
            # "true" would hand this fit the counter of whichever came last in the log.
            latest = next(start_rows(location.log), {}).get("id")
            facts = {**facts, "resume": latest in (None, resumed.id)}
        self._offset = Point(0, 0)
        self._logged = (Point(), set())
        watch = Stopwatch(location, ranks=ranks, **facts)
        options: KeepOptions = {**(defaults or {}), **self._options}
        weights = CallbackWeights(
            watch, model.save, model.load, suffix=model.suffix, collective=True, **options
        )
        self._fit = watch, weights
        return True

    def log(self, values: Mapping[str, object], point: Point) -> None:
        """Logs each series once at a position, and nothing after a stop."""
        point = self._shift(point)
        if self._logged[0] != point:
            self._logged = (point, set())
        names = self._logged[1]
        news = {name: value for name, value in values.items() if name not in names}
        if news.keys() - point.position.keys() and not self.is_stopped:
            names.update(news)
            self.watch.log(news, **point.position)

    def consider(self, values: Mapping[str, object], point: Point) -> None:
        """Saves the present weights if `values` set a record. All ranks call it together."""
        self.weights.consider(values, self._shift(point))

    def evaluate(self, values: Mapping[str, object], point: Point) -> None:
        """After a stop it is not logged, but may still turn out best."""
        self.log(values, point)
        self.consider(values, point)

    def end(self, model: Model, done: Point) -> Point | None:
        self._done = self._shift(done)
        if self.watch.ranks.share(self._loop.is_repeating) and not self.is_stopped:
            self._put_back = model.remember()
        best = self.weights.finish()
        self.watch.end()
        self._loop.end(model.identity(), self.is_stopped)
        return best

    def _shift(self, point: Point) -> Point:
        epoch, step = point.epoch, point.step
        return Point(
            None if epoch is None else epoch + (self._offset.epoch or 0),
            None if step is None else step + (self._offset.step or 0),
        )

    def __reduce__(self) -> tuple[object, ...]:
        # Trainers are pickled with their callbacks, which should not drag a model along.
        return Training, (self._log, self._options)
