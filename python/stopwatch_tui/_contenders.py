"""Which evaluations might yet be called the best, and which one is. No I/O.

The rule is not known here and may change while the job runs. But whatever the patience and the
minimum delta, its best was a record of the watched series when it was logged: only records need
their weights saved, and the newest matter most.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from ._stop import Mode, Point, Stop

if TYPE_CHECKING:
    from ._snapshot import Snapshot


class Goal(NamedTuple):
    metric: str
    mode: Mode

    def cost(self, evaluation: Evaluation) -> float:
        """Lower is better. Infinite for a value that is missing or not finite."""
        value = evaluation.values.get(self.metric, math.nan)
        if not math.isfinite(value):
            return math.inf
        return value if self.mode == "min" else -value


@dataclass(eq=False)
class Evaluation:
    """One state of the weights, and all that was measured of it."""

    point: Point
    values: dict[str, float]
    snapshot: Snapshot | None = None
    """The weights, for as long as they are held."""
    number: float = math.inf
    """Counted from 1 over the run, to tell whether it was in a warm-up."""


def records(evaluations: Iterable[Evaluation], goal: Goal) -> list[Evaluation]:
    """Those that beat all before them, newest and so best first."""
    found = []
    lowest = math.inf
    for evaluation in evaluations:
        if (cost := goal.cost(evaluation)) < lowest:
            lowest = cost
            found.append(evaluation)
    return found[::-1]


def best_of(
    evaluations: Sequence[Evaluation], goal: Goal, stop: Stop | None = None
) -> Evaluation | None:
    """The best value; or, under a stop's minimum delta, the one that its rule would keep.

    The rule is carried on from the stop's best over what came later, since a stop is seen late.
    With losses 0.5, 0.49, 0.48, 0.2, a delta of 0.1 and a stop written at 0.48, that gives 0.2.
    What came before counts too: a log begun at a resume lacks the earlier best.
    """
    if not (stop and stop.best and (stop.metric, stop.mode or goal.mode) == goal):
        return next(iter(records(evaluations, goal)), None)
    named = stop.best
    best = best_of([old for old in evaluations if not old.point.is_after(named)], goal)
    for later in evaluations:
        if later.point.is_after(named):
            to_beat = math.inf
            if best:
                cost = goal.cost(best)
                to_beat = cost - max(stop.min_delta, stop.min_delta_rel * abs(cost))
            if goal.cost(later) < to_beat:
                best = later
    return best


def worth_holding(
    evaluations: Sequence[Evaluation], goals: Sequence[Goal], spares: int
) -> list[Evaluation]:
    """Each goal's best, and up to `spares` of the records before it, the first goal's first."""
    by_goal = [records(evaluations, goal) for goal in goals]
    bests = dict.fromkeys(found[0] for found in by_goal if found)
    beaten = dict.fromkeys(old for found in by_goal for old in found[1:] if old not in bests)
    return [*bests, *list(beaten)[:spares]]
