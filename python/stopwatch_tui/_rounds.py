"""What the boosters share: a row per round, and the round to cut the model back to."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from ._check import Preference, check
from ._contenders import Evaluation, Goal, best_of
from ._goals import Goals, Stated
from ._location import Location, earlier_logs
from ._log_file import last_row, numbers
from ._loop import Loop
from ._messages import say
from ._ranks import Ranks
from ._stop import Mode, Point, Stop, StrPath
from ._stopwatch import Facts, Stopwatch

_NUMBERED_SET = re.compile(r"valid(?:ation)?_(\d+)")
_TRAINING_SET = re.compile(r"d?(train|learn)", re.IGNORECASE)
_TEST_SET = re.compile(r"d?test", re.IGNORECASE)


class Score(NamedTuple):
    data: str
    metric: str
    value: float


class Best(NamedTuple):
    rounds: int
    metric: str
    value: float

    def announce(self, of: int) -> None:
        say(f"best round: {self.rounds} of {of}, {self.metric} {self.value:.6g}")

    def regret(self, of: int) -> None:
        say(f"keeping all {of} rounds; for the best, train it again for {self.rounds}")


class Sets:
    """The data sets of a fit, and the names of their series."""

    def __init__(self, scores: Iterable[Score], training: Collection[str] = ()) -> None:
        """`training` names the sets that are known to be the training data."""
        names = list(dict.fromkeys(score.data for score in scores))
        held_out = [name for name in names if not (name in training or _TRAINING_SET.match(name))]
        held_out = [name for name in held_out if not _TEST_SET.match(name)] or held_out
        self.validation = held_out[-1] if held_out else None
        """The one to choose by: the last, as in XGBoost and CatBoost."""
        # The other numbered sets are often the training data, and must not look like validation.
        self._prefixes = {
            name: "val" if name == self.validation else f"set{match[1]}"
            for name in names
            if (match := _NUMBERED_SET.fullmatch(name))
        }

    def series(self, data: str, metric: str) -> str:
        return f"{self._prefixes.get(data, data)}_{metric}"

    def stated(self, metric: str | None, modes: Mapping[tuple[str, str], Mode]) -> Stated:
        """`modes` is by set and metric."""
        chosen = self.series(self.validation, metric) if self.validation and metric else None
        return Stated(chosen, {self.series(*names): mode for names, mode in modes.items()})

    def row(self, scores: Iterable[Score]) -> dict[str, float]:
        return numbers({self.series(data, metric): value for data, metric, value in scores})


class Rounds:
    """One callback's fits. A row's `step` is the number of rounds in the model."""

    _watch: Stopwatch

    def __init__(self, log: StrPath | None, preference: Preference) -> None:
        self._log = log
        self._preference = preference
        self._loop = Loop()
        self._history: list[Evaluation] = []
        self.is_stopped = False

    def begin(self, earlier_rounds: int, facts: Facts) -> None:
        self._earlier_rounds = earlier_rounds
        self._history = []
        self._is_resumed = False
        if self._loop.begin(earlier_rounds):
            if not self.is_stopped:
                self._watch.carry_on(total_steps=facts.get("total_steps"))
            return
        # A model may as well be carried on with other data; but not if its fit was cut off.
        location = Location(self._log, facts.get("params"), Ranks().is_leader)
        lasts = [last] if (last := last_row(location.log)) else map(last_row, earlier_logs())
        cut_off_at = [row["step"] for row in lasts if isinstance(row.get("step"), int)]
        self._is_resumed = any(0 < earlier_rounds <= step + 1 for step in cut_off_at)
        self._rounds_before_run = 0 if self._is_resumed else earlier_rounds
        resume = (self._is_resumed or None) if earlier_rounds else False
        facts = {"resume": resume, **facts}
        self._watch = Stopwatch(location, **facts)
        self.goals = Goals(self._preference, self._watch)
        self.is_stopped = False

    @property
    def history(self) -> Sequence[Evaluation]:
        return self._history

    def recall(self, step: int, row: dict[str, float]) -> None:
        """Adds a round without logging it."""
        self.goals.learn(row)
        self._history.append(Evaluation(Point(step=step), row))

    def log(self, step: int, row: dict[str, float]) -> None:
        if row and not self.is_stopped:
            self.recall(step, row)
            self._watch.log(row, step=step)

    def should_stop(self) -> bool:
        self.is_stopped = self._watch.should_stop()
        return self.is_stopped

    def choose(self, rounds: int) -> Best | None:
        """The best of the model's rounds. Its own early stopping may have cut some off."""
        stop = self._watch.stop or self._watch.requested()
        best = None
        if goal := self.goals.final(stop):
            warm_up = self._rounds_before_run + self.goals.warm_up
            judged = [old for old in self._history if (old.point.step or 0) > warm_up]
            known = [*self._before(goal, stop), *judged]
            within = [old for old in known if (old.point.step or 0) <= rounds]
            best = best_of(within, goal, stop)
        if goal is None or best is None:
            why = "no metric of known direction says which is best"
            if goal and self.goals.warm_up:
                why = "none with a score came after the guard's warm-up"
            say(f"keeping all {rounds} rounds: {why}")
            return None
        return Best(int(best.point.step or 0), goal.metric, best.values[goal.metric])

    def end(self, rounds_kept: int) -> None:
        self._watch.end()
        self._loop.end(rounds_kept, self.is_stopped)
        self._history = []

    def _before(self, goal: Goal, stop: Stop | None) -> list[Evaluation]:
        """The best among the rounds that the model came with, where the monitor has judged them.

        Not otherwise: cutting back to them at each call would keep a loop from getting anywhere.
        """
        point = stop.best if stop and stop.metric == goal.metric else None
        if point is None and self._is_resumed:
            verdict = check(self._watch.path, Preference(*goal)) or {}
            point = Point.from_json(verdict.get("best"))
        if point and point.value is not None and 0 < (point.step or 0) <= self._earlier_rounds:
            return [Evaluation(Point(step=point.step), {goal.metric: point.value})]
        return []
