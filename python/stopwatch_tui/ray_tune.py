"""Ray Tune: `RunConfig(stop=StopwatchStopper())`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ray.tune import Checkpoint, Result, Stopper
from ray.tune.result import AUTO_RESULT_KEYS

from ._check import Preference, check
from ._stop import Mode, Point, StrPath, locate
from ._stopwatch import Stopwatch

_BOOKKEEPING = {*AUTO_RESULT_KEYS, "done", "trial_id", "should_checkpoint", "checkpoint_dir_name"}


class StopwatchStopper(Stopper):
    """Logs every trial as a bag of one log, and stops each trial on its own.

    It runs on the driver, so the workers need neither this package nor a shared file system.
    A row's `step` is the trial's `training_iteration`.
    """

    def __init__(self, log: StrPath | None = None) -> None:
        self._log, _ = locate(log)
        self._watch: Stopwatch | None = None
        self._trials: dict[str, Stopwatch] = {}

    def __call__(self, trial_id: str, result: Mapping[str, Any]) -> bool:
        if trial_id not in self._trials:
            self._trials[trial_id] = self._started().bag(trial_id)
        trial = self._trials[trial_id]
        if trial.stop is None:
            values = {name: value for name, value in result.items() if name not in _BOOKKEEPING}
            trial.log(values, step=result["training_iteration"])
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
        trial_id = result.metrics["trial_id"]
        preference = Preference(metric, mode)
        stop = self._trials[trial_id].requested() if trial_id in self._trials else None
        best = preference.best_in(stop)
        if best is None:
            verdict = check(self._log, preference.settle(stop)) or {}
            bests = {run["name"]: run["best"] for run in verdict.get("runs", [])}
            best = Point.from_json(bests.get(trial_id))
        if best is None:
            raise LookupError(f"trial {trial_id} has no best iteration; give metric and mode")
        for checkpoint, metrics in result.best_checkpoints or []:
            if metrics["training_iteration"] == best.step:
                return checkpoint
        raise LookupError(
            f"trial {trial_id} was best at iteration {best.step}, which has no checkpoint; "
            "report one with every result, and leave num_to_keep unset"
        )

    def _started(self) -> Stopwatch:
        if self._watch is None:
            self._watch = Stopwatch(self._log, framework="ray")
        return self._watch

    def __getstate__(self) -> dict[str, object]:
        # Tune pickles its stopper. A restored sweep must start anew, and so clear the old stop.
        return {**self.__dict__, "_watch": None, "_trials": {}}
