"""LightGBM: `lightgbm.train(..., callbacks=[StopwatchCallback()])`, or an estimator's `fit`."""

from __future__ import annotations

from typing import Any

from lightgbm.callback import CallbackEnv, EarlyStopException

from ._check import Preference
from ._messages import say
from ._rounds import Rounds
from ._stop import Mode, StrPath

_BOOSTING_ALIASES = ("boosting", "boosting_type", "boost")


class StopwatchCallback:
    """Logs each round, obeys a stop, and sets `best_iteration` as LightGBM's own stopping does.

    `metric` and `mode` choose that round by a series of your own, whatever the monitor watches.
    """

    def __init__(
        self, log: StrPath | None = None, *, metric: str | None = None, mode: Mode | None = None
    ) -> None:
        # After `record_evaluation` (20), which would miss the round that raises.
        self.order = 25
        self._log = log
        self._preference = Preference(metric, mode)

    def __call__(self, env: CallbackEnv) -> None:
        if env.iteration == env.begin_iteration:
            self._rounds = Rounds(self._log, self._preference, "lightgbm")
            self._results: dict[int, list[Any]] = {}
        step = env.iteration + 1
        results = self._results[step] = env.evaluation_result_list or []
        self._rounds.log(step, [(result[0], result[1], result[2]) for result in results])
        # There is no hook for the end of training, so the last round raises too.
        if self._rounds.watch.should_stop() or step == env.end_iteration:
            best = self._rounds.finish(step)
            if best and any(env.params.get(alias) == "dart" for alias in _BOOSTING_ALIASES):
                say(f"dart cannot be cut back; train it again for {best[0]} rounds")
                best = None
            kept = best[0] if best else step
            raise EarlyStopException(kept - 1, self._results.get(kept, []))
