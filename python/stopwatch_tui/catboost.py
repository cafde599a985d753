"""CatBoost: `fit(model, X, y, eval_set=...)` in place of `model.fit(X, y, eval_set=...)`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from catboost import CatBoost, CatBoostError
from catboost.core import is_maximizable_metric, is_minimizable_metric

from ._check import Preference
from ._messages import say
from ._rounds import Rounds, Score, Sets
from ._stop import Mode, StrPath
from ._stopwatch import Facts

_SET_NAMES = {"learn": "train", "validation": "val"}
_ROUNDS_ALIASES = ("iterations", "n_estimators", "num_boost_round", "num_trees")


def fit(
    model: CatBoost,
    *args: Any,
    log: StrPath | None = None,
    metric: str | None = None,
    mode: Mode | None = None,
    **kwargs: Any,
) -> CatBoost:
    """Fits `model`, logging each round and obeying a stop, and shrinks it to the best round.

    A function, because CatBoost's callbacks are never given the model. `metric` and `mode` choose
    the round by a series of your own; other arguments go to `model.fit`.
    """
    params = model.get_params()
    settings = params | {name: value for name, value in kwargs.items() if value is not None}
    earlier = _trees_in(kwargs.get("init_model"))
    planned = next((params[name] for name in _ROUNDS_ALIASES if name in params), 1000)
    facts: Facts = {"framework": "catboost", "total_steps": earlier + planned, "params": params}
    if settings.get("save_snapshot"):  # Whether there is one to resume from shows only later.
        facts["resume"] = None
    rounds = Rounds(log, Preference(metric, mode))
    rounds.begin(earlier, facts)
    kwargs["callbacks"] = [_Callback(rounds, earlier, settings), *(kwargs.get("callbacks") or [])]
    # CatBoost's own choice may drop the trees that the monitor's needs.
    kwargs["use_best_model"] = False
    model.fit(*args, **kwargs)

    trees = model.tree_count_
    if best := rounds.choose(trees):
        kept = min(max(best.rounds, params.get("best_model_min_trees", 0)), trees)
        _shrink(model, kept)
        if kept != best.rounds:
            say(f"keeping {kept} of {trees} rounds; round {best.rounds} scored best")
        else:
            best.announce(of=trees)
    rounds.end(model.tree_count_)
    return model


def _shrink(model: CatBoost, kept: int) -> None:
    """Under `model_shrink_rate`, as with `langevin`, each round scaled down those before it."""
    params, dropped = model.get_all_params(), range(kept, model.tree_count_)
    model.shrink(kept)
    if rate := params.get("model_shrink_rate"):
        is_constant = params.get("model_shrink_mode") != "Decreasing"
        factor = math.prod(
            1 - rate * (params["learning_rate"] if is_constant else 1 / n) for n in dropped
        )
        scale, bias = model.get_scale_and_bias()
        bias = [term / factor for term in bias] if isinstance(bias, list) else bias / factor
        model.set_scale_and_bias(scale / factor, bias)


class _Callback:
    def __init__(self, rounds: Rounds, earlier_trees: int, settings: Mapping[str, Any]) -> None:
        self._rounds = rounds
        self._earlier_trees = earlier_trees
        self._settings = settings
        self._sets: Sets | None = None
        self._lengths: dict[tuple[str, str], int] = {}

    def after_iteration(self, info: Any) -> bool:
        """True goes on training."""
        curves = {
            (_SET_NAMES.get(data, data), name): values
            for data, metrics in info.metrics.items()
            for name, values in metrics.items()
        }
        # Under `metric_period`, most rounds only repeat the last value.
        scores = [
            Score(*names, values[-1])
            for names, values in curves.items()
            if len(values) > self._lengths.get(names, 0)
        ]
        self._lengths = {names: len(values) for names, values in curves.items()}
        if self._sets is None:
            self._sets = self._begin(scores, curves, info.iteration)
        self._rounds.log(self._earlier_trees + info.iteration, self._sets.row(scores))
        return not self._rounds.should_stop()

    def _begin(
        self, scores: list[Score], curves: Mapping[tuple[str, str], Sequence[float]], iteration: int
    ) -> Sets:
        sets = Sets(scores)
        own = self._settings.get("eval_metric")
        modes = {names: mode for names in curves if (mode := _mode(names[1], own))}
        metrics = [metric for data, metric in curves if data == sets.validation]
        self._rounds.goals.state(sets.stated(_eval_metric(metrics, self._settings), modes))
        if iteration > 1:  # Resumed from a snapshot, which has the curves so far.
            for names, values in curves.items():
                period = 1 if len(values) == iteration else self._settings.get("metric_period", 1)
                for at, value in zip(range(1, iteration, period), values):
                    self._rounds.recall(self._earlier_trees + at, sets.row([Score(*names, value)]))
        return sets


def _eval_metric(metrics: list[str], settings: Mapping[str, Any]) -> str | None:
    """The one that CatBoost chooses by. It rewrites names: `Huber:delta=1.0` loses its `.0`."""
    own = settings.get("eval_metric")
    if hasattr(own, "is_max_optimal"):
        own = type(own).__name__
    wanted = _parts(str(own or settings.get("loss_function") or settings.get("objective")))
    extras = settings.get("custom_metric") or settings.get("custom_loss") or []
    others = [_parts(str(extra)) for extra in (extras if isinstance(extras, list) else [extras])]

    def likeness(metric: str) -> tuple[int, ...]:
        parts = _parts(metric)
        is_extra = any(other <= parts for other in others)
        return wanted <= parts, not is_extra, len(parts & wanted), -len(parts)

    return max(metrics, key=likeness, default=None)


def _parts(metric: str) -> set[object]:
    name, _, arguments = metric.partition(":")
    parts: set[object] = {name}
    for key, _, text in (argument.lower().partition("=") for argument in arguments.split(";")):
        value: object = text
        with suppress(ValueError):
            value = float(text)
        if key and key != "hints":
            parts.add((key, value))
    return parts


def _mode(metric: str, eval_metric: Any) -> Mode | None:
    if hasattr(eval_metric, "is_max_optimal") and metric == type(eval_metric).__name__:
        return "max" if eval_metric.is_max_optimal() else "min"
    # It refuses some of its own names, as `F1:class=0`, and some metrics without their arguments.
    for name in (metric, metric.partition(":")[0]):
        with suppress(CatBoostError):
            if is_maximizable_metric(name):
                return "max"
            return "min" if is_minimizable_metric(name) else None
    return None


def _trees_in(init_model: CatBoost | StrPath | None) -> int:
    if init_model is None:
        return 0
    model = init_model if isinstance(init_model, CatBoost) else CatBoost().load_model(init_model)
    return int(model.tree_count_)
