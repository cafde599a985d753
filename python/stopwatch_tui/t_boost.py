"""t-boost: `fit(model, X, y)` in place of `model.fit(X, y)`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import t_boost

from ._contenders import Evaluation, Goal, best_of
from ._messages import say
from ._stop import Point, StrPath
from ._stopwatch import Facts, Stopwatch

_GOAL = Goal("eval_deviance", "min")


def fit(model: Any, *args: Any, log: StrPath | None = None, **kwargs: Any) -> Any:
    """Fits `model`, logging each bag's rounds and stopping each bag on its own.

    A function, because t-boost's callbacks are not told when the fit is over. Other arguments go
    to `model.fit`.
    """
    release = [int(number) for number in re.findall(r"\d+", t_boost.__version__)[:3]]
    if release < [0, 9, 1] and model.n_bags > 1:
        raise RuntimeError("before t-boost 0.9.1, stopping one bag stops all: upgrade, or n_bags=1")
    theirs = kwargs.pop("callbacks", None) or []
    theirs = [theirs] if callable(theirs) else list(theirs)
    params = model.get_params()
    facts: Facts = {"framework": "t-boost", "resume": False, "params": params}
    facts["total_steps"] = params["n_trees"]
    with Stopwatch(log, **facts) as watch:
        bags = _Bags(watch)
        model.fit(*args, callbacks=[bags, *theirs], **kwargs)
        bags.end()

    named = bags.best_rounds()
    kept = list(model.n_trees_per_bag_)
    if any(kept[bag] > best for bag, best in named.items()):
        # t-boost keeps each bag's best by its own minimum delta, and cannot be cut back. It is
        # deterministic, so a fit that ends sooner has the same trees.
        say("a bag kept rounds past the rule's best; fitting again up to the best rounds")
        last = {**dict(enumerate(kept)), **named}
        model.fit(*args, callbacks=lambda info: info["round"] >= last[info["bag"]], **kwargs)
        kept = list(model.n_trees_per_bag_)
    for bag, best in named.items():
        if kept[bag] != best:
            say(f"bag {bag}: the rule's best is round {best}, but t-boost's rule kept {kept[bag]}")
    say(f"rounds kept in each bag: {kept}")
    return model


class _Bags:
    def __init__(self, watch: Stopwatch) -> None:
        self._watch = watch
        self._bags: dict[int, Stopwatch] = {}
        self._curves: dict[int, list[Evaluation]] = {}

    def __call__(self, info: Mapping[str, Any]) -> bool:
        """True stops this bag alone."""
        name = info["bag"]
        if name not in self._bags:
            self._bags[name], self._curves[name] = self._watch.bag(name), []
        bag = self._bags[name]
        if (deviance := info["eval_deviance"]) is not None:
            if not self._curves[name]:
                self._watch.declare(metric=_GOAL.metric, mode=_GOAL.mode)
            point = Point(step=info["round"])
            self._curves[name].append(Evaluation(point, {_GOAL.metric: deviance}))
        bag.log(
            step=info["round"],
            train_deviance=info["train_deviance"],
            eval_deviance=deviance,
        )
        return bag.should_stop()

    def end(self) -> None:
        for bag in self._bags.values():
            bag.end()
        self._watch.should_stop()  # Acknowledges a stop for the whole run.

    def best_rounds(self) -> dict[int, int]:
        """The best round of each bag that the rule stopped, the rounds run since included."""
        bests = {
            name: best_of(self._curves[name][bag.stop.start_from :], _GOAL, bag.stop)
            for name, bag in self._bags.items()
            if bag.stop and bag.stop.best
        }
        return {name: int(best.point.step or 0) for name, best in bests.items() if best}
