"""t-boost: `fit(model, X, y)` in place of `model.fit(X, y)`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import t_boost

from ._messages import say
from ._stop import StrPath
from ._stopwatch import Stopwatch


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
    with Stopwatch(log, framework="t-boost") as watch:
        bags = _Bags(watch)
        model.fit(*args, callbacks=[bags, *theirs], **kwargs)
        bags.end()

    named = bags.best_rounds()
    kept = list(model.n_trees_per_bag_)
    if any(kept[bag] > best for bag, best in named.items()):
        # t-boost keeps each bag's best by its own rule, rounds run past the stop included, and
        # cannot be cut back. It is deterministic, so a fit that ends sooner has the same trees.
        say("a bag kept rounds past the stop's best; fitting again up to the best rounds")
        last = {**dict(enumerate(kept)), **named}
        model.fit(*args, callbacks=lambda info: info["round"] >= last[info["bag"]], **kwargs)
        kept = list(model.n_trees_per_bag_)
    for bag, best in named.items():
        if kept[bag] != best:
            say(f"bag {bag}: the stop names round {best}, but t-boost's rule kept {kept[bag]}")
    say(f"rounds kept in each bag: {kept}")
    return model


class _Bags:
    def __init__(self, watch: Stopwatch) -> None:
        self._watch = watch
        self._bags: dict[int, Stopwatch] = {}

    def __call__(self, info: Mapping[str, Any]) -> bool:
        """True stops this bag alone."""
        name = info["bag"]
        if name not in self._bags:
            self._bags[name] = self._watch.bag(name)
        bag = self._bags[name]
        bag.log(
            step=info["round"],
            train_deviance=info["train_deviance"],
            eval_deviance=info["eval_deviance"],
        )
        return bag.should_stop()

    def end(self) -> None:
        for bag in self._bags.values():
            bag.end()
        self._watch.should_stop()  # Acknowledges a stop for the whole run.

    def best_rounds(self) -> dict[int, int]:
        """The best round of each bag whose stop names one."""
        return {
            name: int(bag.stop.best.step)
            for name, bag in self._bags.items()
            if bag.stop and bag.stop.best and bag.stop.best.step is not None
        }
