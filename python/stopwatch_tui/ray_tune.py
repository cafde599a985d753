"""Ray Tune: `RunConfig(stop=StopwatchStopper())`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ray.tune import Checkpoint, Result, Stopper
from ray.tune.result import AUTO_RESULT_KEYS

from ._check import Preference, check
from ._contenders import Evaluation, Goal, best_of
from ._location import fixed_log
from ._stop import Mode, Point, StrPath, check_mode
from ._stopwatch import Facts, Stopwatch

_BOOKKEEPING = {*AUTO_RESULT_KEYS, "done", "trial_id", "should_checkpoint", "checkpoint_dir_name"}


class StopwatchStopper(Stopper):
    """Logs every trial, with its config, in one log, and stops each trial on its own.

    It runs on the driver, so the workers need neither this package nor a shared file system.
    A row's `step` is the trial's `training_iteration`, and `total_steps` the last that is planned.
    Tune does not tell a stopper its `metric` and `mode`; without them the monitor goes by names.
    """

    def __init__(
        self,
        log: StrPath | None = None,
        *,
        metric: str | None = None,
        mode: Mode | None = None,
        total_steps: int | None = None,
    ) -> None:
        check_mode(mode)
        self._log = fixed_log(log)
        self._facts: Facts = {"metric": metric, "mode": mode, "total_steps": total_steps}
        self._watch: Stopwatch | None = None
        self._trials: dict[str, Stopwatch] = {}
        self._iterations: dict[str, object] = {}
        self._is_restored = False

    def __call__(self, trial_id: str, result: Mapping[str, Any]) -> bool:
        config = result.get("config") or {}
        if trial_id not in self._trials:
            self._trials[trial_id] = self._started().trial(trial_id, config)
        trial = self._trials[trial_id]
        if trial.stop is None:
            # A trial that returns is reported once more: its last result again, or an empty one.
            iteration = result.get("training_iteration")
            if iteration not in (None, self._iterations.get(trial_id)):
                self._iterations[trial_id] = iteration
                trial.declare(params=config)  # Population-based training changes them.
                values = {name: value for name, value in result.items() if name not in _BOOKKEEPING}
                trial.log(values, step=iteration)
            if trial.should_stop() or result.get("done"):
                trial.end()
        return trial.stop is not None

    def stop_all(self) -> bool:
        return self._started().should_stop()

    def end(self) -> None:
        """Says that the sweep is over, so that `guard` exits. Tune does not tell a stopper."""
        self._started().end()

    def best_checkpoint(
        self, result: Result, *, metric: str | None = None, mode: Mode | None = None
    ) -> Checkpoint:
        """The checkpoint of a finished trial's best iteration.

        Raises:
            LookupError: If no iteration can be called the best, or its checkpoint is gone.
        """
        trial_id = (result.metrics or {}).get("trial_id")
        best = self._best(str(trial_id), Preference(metric, mode))
        if best is None:
            raise LookupError(f"trial {trial_id} has no best iteration; give metric and mode")
        for checkpoint, metrics in result.best_checkpoints or []:
            if metrics["training_iteration"] == best.step:
                return checkpoint
        raise LookupError(
            f"trial {trial_id} was best at iteration {best.step}, which has no checkpoint; "
            "report one with every result, and leave num_to_keep unset"
        )

    def _best(self, trial_id: str, preference: Preference) -> Point | None:
        """The stop's best, unless the iteration that ran while the stop was on its way beat it."""
        stop = self._trials[trial_id].stop if trial_id in self._trials else None
        named = preference.best_in(stop)
        verdict = (self._log and check(self._log, preference.settle(stop))) or {}
        run = {run["name"]: run for run in verdict.get("runs", [])}.get(trial_id, {})
        logged = Point.from_json(run.get("best"))
        if not (named and logged):
            return named or logged
        goal = Goal(run["metric"], run["mode"])
        rivals = [Evaluation(old, {goal.metric: old.value or 0}) for old in (named, logged)]
        return (best_of(rivals, goal, stop) or rivals[0]).point

    def _started(self) -> Stopwatch:
        if self._watch is None:
            # No `framework`: a trainable reports what it likes, so its curves may be doubted.
            facts: Facts = {"resume": self._is_restored, **self._facts}
            self._watch = Stopwatch(self._log, **facts)
            self._log = self._watch.path
        return self._watch

    def __getstate__(self) -> dict[str, object]:
        # Tune pickles its stopper. A restored sweep must start anew, and so clear the old stop.
        is_restored = self._is_restored or bool(self._trials)
        return {"_log": self._log, "_facts": self._facts, "_is_restored": is_restored}

    def __setstate__(self, state: dict[str, Any]) -> None:
        StopwatchStopper.__init__(self, state["_log"], **state.get("_facts", {}))
        self._is_restored = state.get("_is_restored", True)
