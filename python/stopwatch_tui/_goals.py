"""Which series says what is best, and in which direction.

The series is the first of: `metric=`, the stop's, the guard's, the framework's or the
`Stopwatch`'s, and the one that the monitor picks by name. Its direction comes from the same sources
in the same order.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ._check import Preference, check_row
from ._contenders import Goal
from ._guard import Guard, Rule
from ._messages import say
from ._stop import Mode, Stop
from ._stopwatch import Stopwatch

_BOTH_MODES: tuple[Mode, ...] = ("min", "max")


@dataclass(frozen=True)
class Stated:
    """What a framework says of its series."""

    metric: str | None = None
    modes: Mapping[str, Mode] = field(default_factory=dict)
    default_modes: Mapping[str, Mode] = field(default_factory=dict)
    """Directions that it assumes when told nothing, as "min" for `val_acc`. A name beats these."""
    is_binding: bool = False
    """Whether `metric` counts as if it were `metric=`."""


class Goals:
    """Learns from the names that are logged, and declares in the log what is no guess."""

    def __init__(self, preference: Preference, watch: Stopwatch) -> None:
        self._asked = preference
        self._watch = watch
        self._stated = Stated()
        self._guard = Guard(watch.path)
        self._rule = Rule()
        self._seen: dict[str, float] = {}
        self._named: dict[str, Mode | None] = {}
        self._possible: list[Goal] | None = None
        self._likeliest: Goal | None = None
        self._facts = watch.facts
        self._declared_metric: str | None = None
        self._declare()

    def state(self, stated: Stated) -> None:
        if stated != self._stated:
            self._stated = stated
            self._possible = None
            self._declare()

    def presume(self, goal: Goal) -> None:
        """As `state`, but too unsure to declare: it may choose weights, and stops no job."""
        self._stated = replace(
            self._stated, metric=goal.metric, modes={**self._stated.modes, goal.metric: goal.mode}
        )
        self._possible = None

    def learn(self, values: Mapping[str, float]) -> None:
        facts = self._watch.facts
        if not values.keys() <= self._seen.keys() or facts != self._facts:
            self._seen.update(values)
            self._facts = facts
            self._possible = None
        self._follow(self._guard.rule())

    @property
    def warm_up(self) -> int:
        """How many evaluations the guard ignores at the start."""
        return self._rule.start_from

    @property
    def possible(self) -> list[Goal]:
        """Every series and direction that a stop might name, the likeliest first."""
        if self._possible is None:
            self._possible = self._rank()
        return self._possible

    def final(self, stop: Stop | None) -> Goal | None:
        """The goal to choose by, now that training is over."""
        self._follow(self._guard.rule(is_last_look=True))
        metric, mode = self._settle(stop)
        if metric and mode:
            return Goal(metric, mode)
        return self._likeliest if self.possible else None

    def mode_by_name(self, metric: str) -> Mode | None:
        """Costs a run of `check` for each name."""
        if metric not in self._named:
            self._named[metric] = (check_row({metric: 1}, Preference(metric)) or {}).get("mode")
        return self._named[metric]

    @property
    def _preference(self) -> Preference:
        binding = self._stated.metric if self._stated.is_binding else None
        return Preference(self._asked.metric or binding, self._asked.mode)

    def _follow(self, rule: Rule) -> None:
        if rule is not self._rule and rule != self._rule:
            self._rule = rule
            self._possible = None

    def _settle(self, stop: Stop | None = None) -> tuple[str | None, Mode | None]:
        rule = self._rule
        # A folder's guard may watch a series that this fit does not have.
        is_logged = rule.metric is None or rule.metric in self._seen
        guards = Preference(rule.metric, rule.mode) if is_logged else None
        settled = self._preference.settle(stop, guards)
        metric = settled.metric or self._stated.metric or self._facts.get("metric")
        return metric, settled.mode or self._known_modes().get(metric or "")

    def _stated_modes(self) -> dict[str, Mode]:
        defaults = self._stated.default_modes
        modes = {name: self.mode_by_name(name) or mode for name, mode in defaults.items()}
        return {**modes, **self._stated.modes}

    def _known_modes(self) -> dict[str, Mode]:
        declared = dict(self._facts.get("modes", {}))
        if self._facts.keys() >= {"metric", "mode"}:
            declared[self._facts["metric"]] = self._facts["mode"]
        return {**declared, **self._stated_modes()}

    def _declare(self) -> None:
        metric = self._asked.metric or self._stated.metric
        modes = self._stated_modes()
        mode = self._asked.mode or modes.get(metric or "")
        default = self._stated.default_modes.get(metric or "")
        if default and default != mode and not self._asked.mode:
            say(f"taking {metric} for {mode} by its name, though the framework assumes {default}")
        if self._watch.facts.get("metric") != self._declared_metric:
            metric = None  # The script has said what to watch, or an earlier `BestWeights` has.
        self._declared_metric = metric or self._declared_metric
        self._watch.declare(metric=metric, mode=mode if metric else None, modes=modes)

    def _rank(self) -> list[Goal]:
        """Costs a run of `check`, unless the code has settled both series and direction."""
        metric, mode = self._settle()
        modes: dict[str, Mode | None] = {}
        if self._seen and not self._preference.metric:
            verdict = check_row(self._seen, Preference())
            if verdict is None:
                modes = dict.fromkeys(self._seen)
            else:
                modes = {series["name"]: series["mode"] for series in verdict["candidates"]}
                if metric is None and verdict["metric"]:
                    metric, modes[verdict["metric"]] = verdict["metric"], verdict["mode"]
            modes |= {name: way for name, way in self._known_modes().items() if name in modes}
        if metric:
            mode = mode or (modes[metric] if metric in modes else self.mode_by_name(metric))
            modes = {metric: mode} | {name: way for name, way in modes.items() if name != metric}
        self._likeliest = Goal(metric, mode) if metric and mode else None
        return [
            Goal(name, way)
            for name, known in modes.items()
            for way in ((known,) if known else _BOTH_MODES)
        ]
