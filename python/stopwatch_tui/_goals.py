"""Which series the monitor might be watching, learnt from the names that are logged."""

from __future__ import annotations

from collections.abc import Mapping

from ._check import Preference, check_row
from ._contenders import Goal
from ._stop import Mode, Stop

_BOTH_MODES: tuple[Mode, ...] = ("min", "max")


class Goals:
    def __init__(self, preference: Preference) -> None:
        self.preference = preference
        self.possible: list[Goal] = []
        """Every series and direction that a stop might name, the likeliest first."""
        self._likeliest: Goal | None = None
        self._seen: dict[str, float] = {}

    def learn(self, values: Mapping[str, float]) -> None:
        """Costs a run of `check` for each row that brings a new name."""
        if values.keys() <= self._seen.keys():
            return
        self._seen.update(values)
        likely = self.preference.settle()
        metric, mode = likely.metric, likely.mode
        modes: dict[str, Mode | None] = {}
        if not (self.preference.metric and mode):
            verdict = check_row(self._seen, likely if metric in self._seen else Preference())
            if verdict is None:
                modes = dict.fromkeys(self._seen)
            else:
                modes = {series["name"]: series["mode"] for series in verdict["candidates"]}
                if metric in (None, verdict["metric"]):
                    metric, mode = verdict["metric"], mode or verdict["mode"]
        if metric:
            others = {} if self.preference.metric else modes
            modes = {metric: mode} | {name: way for name, way in others.items() if name != metric}
        self._likeliest = Goal(metric, mode) if metric and mode else None
        self.possible = [
            Goal(name, way)
            for name, known in modes.items()
            for way in ((known,) if known else _BOTH_MODES)
        ]

    def final(self, stop: Stop | None) -> Goal | None:
        """The goal to choose the weights by, now that training is over."""
        settled = self.preference.settle(stop)
        if settled.metric and settled.mode:
            return Goal(settled.metric, settled.mode)
        return self._likeliest
