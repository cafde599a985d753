"""Optuna: `create_study(pruner=StopwatchPruner())`."""

from __future__ import annotations

import hashlib
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from optuna.pruners import BasePruner
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState, create_trial

from ._location import fixed_log
from ._messages import say
from ._shared import SharedStopwatch
from ._stop import Mode, StrPath
from ._stopwatch import Stopwatch

ORIGINAL = "stopwatch_trial"
"""The user attribute in which a stopped trial's complete copy has that trial's number."""

# Not in the pruner, which is pickled with its study and may serve several.
_sweeps: WeakKeyDictionary[Study, _Sweep] = WeakKeyDictionary()
_lock = threading.Lock()


class StopwatchPruner(BasePruner):
    """Logs each trial's params and reports, and prunes the trials that the monitor stops.

    `metric` names the reported value in the log; the default is the study's name for it, or else
    `val_objective`. `total_steps` is how many steps a trial has if nothing stops it.
    """

    def __init__(
        self,
        log: StrPath | None = None,
        *,
        metric: str | None = None,
        total_steps: int | None = None,
    ) -> None:
        self._log = fixed_log(log)
        self._metric = metric
        self._total_steps = total_steps
        self._since = time.time()
        self.stopped = False
        """Whether the whole job was told to stop. `optimize` then ends; a loop of `ask` should."""

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        with _lock:
            if study not in _sweeps or _sweeps[study].pruner is not self:
                _sweeps[study] = _Sweep(self, study)
            if not isinstance(study.sampler.after_trial, _AfterTrial):
                study.sampler.after_trial = _AfterTrial(study.sampler.after_trial)
            return _sweeps[study].log(trial).should_stop()

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A study that is loaded again does not obey the stop that ended it.
        self.__dict__ = {**state, "_since": time.time(), "stopped": False}


class _AfterTrial:
    """Stands in for a sampler's `after_trial`: Optuna tells no pruner that a trial is over."""

    def __init__(self, theirs: Callable[..., None]) -> None:
        self._theirs = theirs

    def __call__(
        self, study: Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        try:
            self._theirs(study, trial, state, values)
        finally:
            with _lock:
                if sweep := _sweeps.get(study):
                    sweep.end(study, trial, state)

    def __reduce__(self) -> str | tuple[Any, ...]:
        # So that a saved sampler loads without this package.
        return self._theirs.__reduce__()


class _Sweep:
    """This process's part in a study."""

    def __init__(self, pruner: StopwatchPruner, study: Study) -> None:
        self.pruner = pruner
        self._metric = pruner._metric or (study.metric_names or ["val_objective"])[0]
        self._mode: Mode = "max" if study.direction == StudyDirection.MAXIMIZE else "min"
        self._running: dict[int, tuple[Stopwatch, set[int]]] = {}
        """By number, each with the steps that it has logged."""
        # No `framework`: an objective reports what it likes, so its curves may be doubted.
        self._watch = SharedStopwatch(
            pruner._log,
            _study_id(study),
            pruner._since,
            resume=False,
            metric=self._metric,
            mode=self._mode,
            total_steps=pruner._total_steps,
        )

    def log(self, trial: FrozenTrial) -> Stopwatch:
        """Logs what is new in the trial."""
        if trial.number not in self._running:
            self._running[trial.number] = self._watch.trial(trial.number, trial.params), set()
        watch, logged = self._running[trial.number]
        watch.declare(params=trial.params)
        for step in sorted(trial.intermediate_values.keys() - logged):
            watch.log({self._metric: trial.intermediate_values[step]}, step=step)
            logged.add(step)
        return watch

    def end(self, study: Study, trial: FrozenTrial, state: TrialState) -> None:
        watch = self.log(trial)
        watch.end()
        del self._running[trial.number]
        if state == TrialState.PRUNED and watch.stop and watch.stop.reason != "pruned":
            try:
                self._keep_if_best(study, trial.number)
            except Exception as error:  # Each storage has its own.
                say(f"trial {trial.number} may be the best, but cannot be added as such: {error}")
        self.pruner.stopped = self._watch.requested() is not None
        if self.pruner.stopped:
            with suppress(RuntimeError):  # Outside `optimize`.
                study.stop()

    def _keep_if_best(self, study: Study, number: int) -> None:
        """`best_trial` passes over pruned trials, and a trial's state cannot be changed."""
        trial = study.get_trials(deepcopy=False)[number]  # With the sampler's constraints.
        values = [value for value in trial.intermediate_values.values() if not math.isnan(value)]
        if not values:
            return
        better = max if self._mode == "max" else min
        value = better(values)
        with suppress(ValueError):  # No trial is complete yet.
            if better(best := study.best_value, value) == best:
                return
        copy = create_trial(
            value=value,
            params=trial.params,
            distributions=trial.distributions,
            intermediate_values=trial.intermediate_values,
            user_attrs={**trial.user_attrs, ORIGINAL: number},
            system_attrs=trial.system_attrs,
        )
        study.add_trial(copy)
        say(f"trial {number} was stopped with the best value, {value:.6g}; added a complete copy")


def _study_id(study: Study) -> str:
    """The same in each of its processes, but not for a new study of the same name."""
    began = study.get_trials(deepcopy=False)[0].datetime_start
    return hashlib.sha256(f"{study.study_name} {began}".encode()).hexdigest()[:12]
