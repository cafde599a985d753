"""`keras.Model.fit`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
from keras.callbacks import CallbackList, EarlyStopping

from .. import keras as plain
from .._ranks import Ranks
from .attachment import Attachment
from .callbacks import LEAVING_THE_WEIGHTS, callback_of, careful, own_stopping


@careful("on_train_begin", "_on_validated", "_end_epoch")
class StopwatchCallback(plain.StopwatchCallback):
    attachment: Attachment
    others: list[Any]

    def admit(self, *_: object) -> None:
        has_own = any(isinstance(other, plain.StopwatchCallback) for other in self.others)
        self.attachment.begin(Ranks(), has_own_callback=has_own, notes=_notes(self.others))


@contextmanager
def attach(model: keras.Model, call: dict[str, Any], attachment: Attachment) -> Iterator[None]:
    is_validated = call.get("validation_data") is not None or call.get("validation_split")
    # Reinforcement learning calls `fit` for each step, with nothing to judge.
    if is_validated or call.get("epochs", 1) > 1:
        given = call.get("callbacks") or []
        if isinstance(given, CallbackList):
            raise TypeError("`fit` was given a CallbackList, and not a list")
        others = keras.tree.flatten(given)
        options = LEAVING_THE_WEIGHTS if any(map(_restores, others)) else {}
        callback = callback_of(model, StopwatchCallback, options, attachment)
        callback.others = others
        call["callbacks"] = [*others, callback]
    yield


def _restores(callback: object) -> bool:
    return bool(getattr(callback, "restore_best_weights", False))


def _notes(callbacks: list[Any]) -> Iterator[str]:
    for other in callbacks:
        if isinstance(other, EarlyStopping):
            yield own_stopping("EarlyStopping", other.patience)
        if _restores(other):
            yield "the script restores its own best weights, so they are left as it has them"
        if getattr(other, "save_best_only", False):
            yield f"the script's {type(other).__name__} saves its own best, by {other.monitor}"
