"""LightGBM: `lightgbm.train(..., callbacks=[StopwatchCallback()])`, or an estimator's `fit`."""

from __future__ import annotations

from typing import Any

from lightgbm.callback import CallbackEnv, EarlyStopException

from ._check import Preference
from ._messages import say
from ._rounds import Rounds, Score, Sets
from ._stop import Mode, StrPath
from ._stopwatch import Facts

_BOOSTING_ALIASES = ("boosting", "boosting_type", "boost")


class StopwatchCallback:
    """Logs each round, obeys a stop, and sets `best_iteration` as LightGBM's own stopping does.

    `metric` and `mode` choose that round by a series of your own, whatever the monitor watches.
    After training, `stopped` says whether a stop ended it.
    """

    def __init__(
        self, log: StrPath | None = None, *, metric: str | None = None, mode: Mode | None = None
    ) -> None:
        # After `record_evaluation` (20), which would miss the round that raises.
        self.order = 25
        self._rounds = Rounds(log, Preference(metric, mode))
        self._results: dict[int, list[Any]] = {}

    @property
    def stopped(self) -> bool:
        return self._rounds.is_stopped

    def __call__(self, env: CallbackEnv) -> None:
        results = env.evaluation_result_list or []
        scores = [Score(*result[:3]) for result in results]
        if env.iteration == env.begin_iteration:
            self._begin(env, scores)
        step = env.iteration + 1
        self._results[step] = results
        self._rounds.log(step, self._sets.row(scores))
        # There is no hook for the end of training, so the last round raises too.
        if self._rounds.should_stop() or step == env.end_iteration:
            kept = self._end(env, step)
            results, self._results = self._results.get(kept, []), {}
            raise EarlyStopException(kept - 1, results)

    def _begin(self, env: CallbackEnv, scores: list[Score]) -> None:
        facts: Facts = {
            "framework": "lightgbm",
            "total_steps": env.end_iteration,
            "params": env.params,
        }
        self._rounds.begin(env.begin_iteration, facts)
        self._sets = Sets(scores, [vars(env.model).get("_train_data_name", "")])
        # Each result says whether higher is better, a custom metric's too.
        modes: dict[tuple[str, str], Mode] = {
            (result[0], result[1]): "max" if result[3] else "min"
            for result in env.evaluation_result_list or []
        }
        first = next(
            (score.metric for score in scores if score.data == self._sets.validation), None
        )
        self._rounds.goals.state(self._sets.stated(first, modes))
        if _is_dart(env):
            say("dart cannot be cut back: the model will keep all its rounds")

    def _end(self, env: CallbackEnv, rounds: int) -> int:
        kept = rounds
        best = self._rounds.choose(rounds)
        if best and _is_dart(env):
            best.regret(of=rounds)
        elif best:
            best.announce(of=rounds)
            kept = best.rounds
        self._rounds.end(kept)
        return kept


def _is_dart(env: CallbackEnv) -> bool:
    return any(env.params.get(alias) == "dart" for alias in _BOOSTING_ALIASES)
