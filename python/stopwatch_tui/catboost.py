"""CatBoost: `fit(model, X, y, eval_set=...)` in place of `model.fit(X, y, eval_set=...)`."""

from __future__ import annotations

from typing import Any

from catboost import CatBoost

from ._check import Preference
from ._rounds import Rounds
from ._stop import Mode, StrPath

_SET_NAMES = {"learn": "train", "validation": "val"}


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
    rounds = Rounds(log, Preference(metric, mode), "catboost")
    callback = _Callback(rounds, _trees_in(kwargs.get("init_model")))
    kwargs["callbacks"] = [callback, *(kwargs.get("callbacks") or [])]
    # CatBoost's own choice may drop the trees that the monitor's needs.
    kwargs["use_best_model"] = False
    model.fit(*args, **kwargs)
    if best := rounds.finish(model.tree_count_):
        model.shrink(best[0])
    return model


class _Callback:
    def __init__(self, rounds: Rounds, earlier_trees: int) -> None:
        self._rounds = rounds
        self._earlier_trees = earlier_trees
        self._lengths: dict[tuple[str, str], int] = {}

    def after_iteration(self, info: Any) -> bool:
        """True goes on training."""
        scores = []
        for data, metrics in info.metrics.items():
            for name, values in metrics.items():
                # Under `metric_period`, most rounds only repeat the last value.
                if len(values) > self._lengths.get((data, name), 0):
                    self._lengths[data, name] = len(values)
                    scores.append((_SET_NAMES.get(data, data), name, values[-1]))
        if scores:
            self._rounds.log(self._earlier_trees + info.iteration, scores)
        return not self._rounds.watch.should_stop()


def _trees_in(init_model: CatBoost | StrPath | None) -> int:
    if init_model is None:
        return 0
    model = init_model if isinstance(init_model, CatBoost) else CatBoost().load_model(init_model)
    return int(model.tree_count_)
