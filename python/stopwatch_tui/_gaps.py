"""What a rule that changed in mid-fit would have had saved, and was not. No I/O."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ._contenders import Goal


class Gaps:
    def __init__(self) -> None:
        self._goals: Sequence[Goal] = ()
        self._logged: set[str] = set()
        self._unsaved: set[Goal] = set()
        self._warm_ups: dict[int, int] = {}
        """The count of evaluations made when each warm-up was last in force."""

    def note(self, goals: Sequence[Goal], names: Collection[str], warm_up: int, count: int) -> None:
        """For each evaluation: the goals that it is saved for, and how many came before it."""
        self._warm_ups[warm_up] = count + 1
        if goals is not self._goals:  # They are ranked anew for each new name, too.
            self._goals = goals
            self._logged.update(names)
            both = (Goal(name, mode) for name in self._logged for mode in ("min", "max"))
            self._unsaved.update(goal for goal in both if goal not in goals)

    def describe(self, goal: Goal, warm_up: int) -> str | None:
        """Why the best of the weights that are held may not be the best that was trained."""
        if goal in self._unsaved:
            change = f"{goal.metric} ({goal.mode}) was chosen"
        elif any(old != warm_up and count > warm_up for old, count in self._warm_ups.items()):
            change = f"the warm-up became {warm_up}"
        else:
            return None
        return f"{change} in mid-fit: weights from before then count only if they were still held"
