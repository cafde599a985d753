"""Which evaluations the monitor might yet call the best. No I/O.

The rule is not known here and may change while the job runs. But whatever the patience and the
minimum delta, its best was a record of the watched series when it was logged: only records need
their weights saved, and the newest matter most.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ._stop import Mode, Point


class Goal(NamedTuple):
    metric: str
    mode: Mode


@dataclass(eq=False)
class Evaluation:
    epoch: float | None
    step: float | None
    values: dict[str, float]
    snapshot: str | None = None
    """Where its weights are, for as long as they are held."""

    @property
    def point(self) -> Point:
        return Point(self.epoch, self.step)


def records(evaluations: Iterable[Evaluation], goal: Goal) -> list[Evaluation]:
    """Those that beat all before them, newest and so best first."""
    sign = 1 if goal.mode == "min" else -1
    found = []
    lowest = math.inf
    for evaluation in evaluations:
        value = sign * evaluation.values.get(goal.metric, math.nan)
        if math.isfinite(value) and value < lowest:
            lowest = value
            found.append(evaluation)
    return found[::-1]


def best_of(evaluations: Iterable[Evaluation], goal: Goal) -> Evaluation | None:
    return next(iter(records(evaluations, goal)), None)


def worth_holding(
    evaluations: Sequence[Evaluation], goals: Sequence[Goal], spares: int
) -> list[Evaluation]:
    """Each goal's best, and up to `spares` of the records before it, the first goal's first."""
    by_goal = [records(evaluations, goal) for goal in goals]
    bests = dict.fromkeys(found[0] for found in by_goal if found)
    beaten = dict.fromkeys(old for found in by_goal for old in found[1:] if old not in bests)
    return [*bests, *list(beaten)[:spares]]
