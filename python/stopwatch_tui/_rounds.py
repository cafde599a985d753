"""What the boosters share: a row per round, and the round to cut the model back to."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from ._check import Preference, check
from ._messages import say
from ._stop import Point, StrPath
from ._stopwatch import Stopwatch

Score = tuple[str, str, float]
"""A data set's name, a metric's name and its value."""

_NUMBERED_SET = re.compile(r"valid(?:ation)?_(\d+)")


class Rounds:
    """One fit. A row's `step` is the number of rounds in the model, earlier fits' included."""

    def __init__(self, log: StrPath | None, preference: Preference, framework: str) -> None:
        self.watch = Stopwatch(log, framework=framework)
        self._preference = preference
        self._prefixes: dict[str, str] = {}
        self._rows: dict[float, dict[str, float]] = {}

    def log(self, step: int, scores: list[Score]) -> None:
        if not self._prefixes:
            self._prefixes = name_sets(data for data, _, _ in scores)
        row = {f"{self._prefixes.get(data, data)}_{name}": value for data, name, value in scores}
        self._rows[step] = row
        self.watch.log(row, step=step)

    def finish(self, rounds: int) -> tuple[int, float] | None:
        """How many of the model's rounds to keep, and their score; None to keep them all."""
        stop = self.watch.stop or self.watch.requested()
        self.watch.end()
        best = self._preference.best_in(stop)
        metric = stop.metric if stop else None
        if best is None:
            verdict = check(self.watch.path, self._preference.settle(stop)) or {}
            best, metric = Point.from_json(verdict.get("best")), verdict.get("metric")
        if best is None or best.step is None or best.value is None:
            say(f"keeping all {rounds} rounds: no metric of known direction says which is best")
            return None
        if not self._is_own(best.step, str(metric), best.value):
            say(f"keeping all {rounds} rounds: {best} is not this fit's; is the log shared?")
            return None
        say(f"best round: {best.step} of {rounds}, {metric} {best.value:.6g}")
        return int(best.step), best.value

    def _is_own(self, step: float, metric: str, value: float) -> bool:
        """Rounds from before a resume cannot be compared, and are taken on trust."""
        logged = self._rows.get(step, {}).get(metric, math.nan)
        return step < min(self._rows, default=0) or math.isclose(logged, value, rel_tol=1e-6)


def name_sets(names: Iterable[str]) -> dict[str, str]:
    """Names for the sets that the framework only numbered: `val` for the last, `setN` before it.

    The last is the one that XGBoost and CatBoost stop on. The others are often the training
    data, so they must not look like validation.
    """
    prefixes = {name: name for name in names}
    numbered = [match for name in prefixes if (match := _NUMBERED_SET.fullmatch(name))]
    for match in numbered:
        prefixes[match[0]] = "val" if match is numbered[-1] else f"set{match[1]}"
    return prefixes
