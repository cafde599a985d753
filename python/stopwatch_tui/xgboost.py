"""XGBoost: `xgboost.train(..., callbacks=[StopwatchCallback()])`, or an estimator's `callbacks`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

import xgboost

from ._check import Preference
from ._messages import say
from ._rounds import Rounds
from ._stop import Mode, StrPath


class StopwatchCallback(xgboost.callback.TrainingCallback):
    """Logs each round, obeys a stop, and cuts the booster back to the best round.

    `metric` and `mode` choose that round by a series of your own, whatever the monitor watches.
    """

    def __init__(
        self, log: StrPath | None = None, *, metric: str | None = None, mode: Mode | None = None
    ) -> None:
        super().__init__()
        self._log = log
        self._preference = Preference(metric, mode)

    def before_training(self, model: xgboost.Booster) -> xgboost.Booster:
        if not isinstance(model, xgboost.Booster) or xgboost.collective.is_distributed():
            raise TypeError("StopwatchCallback does not support xgboost.cv or distributed training")
        self._earlier_rounds = model.num_boosted_rounds()
        self._rounds = Rounds(self._log, self._preference, "xgboost")
        return model

    def after_iteration(
        self,
        model: xgboost.Booster,
        epoch: int,
        evals_log: Mapping[str, Mapping[str, Sequence[float]]],
    ) -> bool:
        scores = [
            (data, metric, values[-1])
            for data, metrics in evals_log.items()
            for metric, values in metrics.items()
        ]
        self._rounds.log(self._earlier_rounds + epoch + 1, scores)
        return self._rounds.watch.should_stop()

    def after_training(self, model: xgboost.Booster) -> xgboost.Booster:
        best = self._rounds.finish(model.num_boosted_rounds())
        # An estimator is pickled with its callbacks, and should not carry every row along.
        del self._rounds
        if best is None:
            return model
        if _rewrites_earlier_rounds(model):
            say(f"this booster cannot be cut back; train it again for {best[0]} rounds")
            return model
        kept = model[: best[0]]
        kept.set_attr(**model.attributes())
        kept.best_iteration, kept.best_score = best[0] - 1, best[1]
        return kept


def _rewrites_earlier_rounds(model: xgboost.Booster) -> bool:
    return bool(json.loads(model.save_config())["learner"]["gradient_booster"]["name"] != "gbtree")
