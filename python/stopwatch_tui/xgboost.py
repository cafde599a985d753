"""XGBoost: `xgboost.train(..., callbacks=[StopwatchCallback()])`, or an estimator's `callbacks`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import xgboost

from ._callers import variables_of
from ._check import Preference
from ._contenders import Goal, best_of
from ._goals import Stated
from ._messages import say
from ._rounds import Rounds, Score, Sets
from ._stop import Mode, StrPath

# XGBoost's own list, in `EarlyStopping`, lacks the last two.
_MAXIMISED = ("auc", "pre", "map", "ndcg", "ams", "interval-regression-accuracy")


class StopwatchCallback(xgboost.callback.TrainingCallback):
    """Logs each round, obeys a stop, and cuts the booster back to the best round.

    `metric` and `mode` choose that round by a series of your own, whatever the monitor watches.
    After training, `stopped` says whether a stop ended it.
    """

    def __init__(
        self, log: StrPath | None = None, *, metric: str | None = None, mode: Mode | None = None
    ) -> None:
        super().__init__()
        self._log = log
        self._preference = Preference(metric, mode)

    @cached_property
    def _rounds(self) -> Rounds:
        return Rounds(self._log, self._preference)

    def __getstate__(self) -> dict[str, object]:
        # An estimator is pickled with its callbacks, and should not carry a fit along.
        return {"_log": self._log, "_preference": self._preference}

    @property
    def stopped(self) -> bool:
        return self._rounds.is_stopped

    def before_training(self, model: xgboost.Booster) -> xgboost.Booster:
        if not isinstance(model, xgboost.Booster) or xgboost.collective.is_distributed():
            raise TypeError("StopwatchCallback does not support xgboost.cv or distributed training")
        self._earlier_rounds = earlier = model.num_boosted_rounds()
        self._sets: Sets | None = None
        self._unnamed: tuple[str, Goal] | None = None
        call = _train_arguments()
        total = earlier + call["num_boost_round"] if call else None
        params = dict(call.get("params") or {})
        self._rounds.begin(
            earlier, {"framework": "xgboost", "total_steps": total, "params": params}
        )
        if _rewrites_earlier_rounds(model):
            say("dart and gblinear cannot be cut back: the model will keep all its rounds")
        return model

    def after_iteration(
        self,
        model: xgboost.Booster,
        epoch: int,
        evals_log: Mapping[str, Mapping[str, Sequence[float]]],
    ) -> bool:
        scores = [
            Score(data, metric, values[-1])
            for data, metrics in evals_log.items()
            for metric, values in metrics.items()
        ]
        if self._sets is None:
            call = _train_arguments()
            training = [name for data, name in call.get("evals") or [] if data is call["dtrain"]]
            self._sets = Sets(scores, training)
            self._rounds.goals.state(self._stated(model, self._sets, scores, call))
        self._rounds.log(self._earlier_rounds + epoch + 1, self._sets.row(scores))
        return self._rounds.should_stop()

    def after_training(self, model: xgboost.Booster) -> xgboost.Booster:
        rounds = model.num_boosted_rounds()
        self._settle_unnamed()
        best = self._rounds.choose(rounds)
        if best and _rewrites_earlier_rounds(model):
            best.regret(of=rounds)
        elif best:
            best.announce(of=rounds)
            model = _first_rounds(model, best.rounds) if best.rounds < rounds else model
            model.best_iteration, model.best_score = best.rounds - 1, best.value
        self._rounds.end(model.num_boosted_rounds())
        return model

    def _stated(
        self, model: xgboost.Booster, sets: Sets, scores: list[Score], call: Mapping[str, Any]
    ) -> Stated:
        """As XGBoost's own early stopping would choose: the last metric, or the one it was told."""
        metrics = list(dict.fromkeys(score.metric for score in scores))
        if not metrics:
            return Stated()
        # A custom metric comes after the built-in ones.
        built_in = metrics[: len(_config(model)["metrics"])]
        modes = {metric: _mode_by_prefix(metric) for metric in built_in}
        stoppers = call.get("callbacks") or []
        own = next(
            (old for old in stoppers if isinstance(old, xgboost.callback.EarlyStopping)), None
        )
        chosen = getattr(own, "metric_name", None) or metrics[-1]
        maximize = own.maximize if own else call.get("maximize")
        if maximize is not None:
            modes[chosen] = "max" if maximize else "min"
        by_set = {(data, metric): modes[metric] for data, metric, _ in scores if metric in modes}
        stated = sets.stated(chosen, by_set)
        if own and own.data:
            stated = replace(stated, metric=sets.series(own.data, chosen))
        if stated.metric is None or chosen in modes:
            return stated
        if own:
            return replace(stated, default_modes={stated.metric: _mode_by_prefix(chosen)})
        if self._rounds.goals.mode_by_name(stated.metric) or not built_in:
            return stated
        fallback = sets.stated(built_in[-1], by_set)
        self._unnamed = stated.metric, Goal(str(fallback.metric), modes[built_in[-1]])
        return fallback

    def _settle_unnamed(self) -> None:
        """XGBoost takes a custom metric for a cost. Believe that if it fell as the model learnt."""
        if self._unnamed:
            metric, known = self._unnamed
            history = self._rounds.history
            learnt = best_of(history, known)
            if learnt and learnt.values[metric] < history[0].values[metric]:
                self._rounds.goals.presume(Goal(metric, "min"))


def _train_arguments() -> Mapping[str, Any]:
    return variables_of("train", "dtrain", "evals", "num_boost_round")


def _config(model: xgboost.Booster) -> Any:
    return json.loads(model.save_config())["learner"]


def _mode_by_prefix(metric: str) -> Mode:
    return "max" if metric.startswith(_MAXIMISED) and metric != "mape" else "min"


def _rewrites_earlier_rounds(model: xgboost.Booster) -> bool:
    booster = _config(model)["gradient_booster"]
    # In XGBoost 3.4, dart is a gbtree that drops trees out.
    dropout = booster.get("dart_train_param", {})
    drops = any(float(dropout.get(name, 0)) for name in ("rate_drop", "one_drop"))
    return drops or booster["name"] != "gbtree"


def _first_rounds(model: xgboost.Booster, rounds: int) -> xgboost.Booster:
    kept = model[:rounds]
    if "c" in (model.feature_types or []):
        # A slice drops the names of the categories, and then misreads data that lacks some.
        whole, part = (json.loads(booster.save_raw("json")) for booster in (model, kept))
        if names := whole["learner"]["gradient_booster"]["model"].get("cats"):
            part["learner"]["gradient_booster"]["model"]["cats"] = names
            kept.load_model(bytearray(json.dumps(part, ensure_ascii=False).encode()))
    kept.set_attr(**model.attributes())
    return kept
