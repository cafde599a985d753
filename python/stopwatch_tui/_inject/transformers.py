"""`transformers.Trainer.train`, which derived trainers such as TRL's call too."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from transformers import EarlyStoppingCallback, Trainer

from .. import transformers as plain
from .._ranks import Ranks
from .._transformers_model import trainable
from .attachment import Attachment
from .callbacks import LEAVING_THE_WEIGHTS, callback_of, careful, own_stopping


@careful("on_train_begin")
class StopwatchCallback(plain.StopwatchCallback):
    attachment: Attachment

    def admit(self, *_: object) -> None:
        others = [it for it in self._trainer.callback_handler.callbacks if it is not self]
        has_own = any(isinstance(other, plain.StopwatchCallback) for other in others)
        self.attachment.begin(Ranks(), has_own_callback=has_own, notes=_notes(self._trainer))


@contextmanager
def attach(trainer: Trainer, _: dict[str, Any], attachment: Attachment) -> Iterator[None]:
    options = LEAVING_THE_WEIGHTS if trainer.args.load_best_model_at_end else {}
    # A cycle would keep a fold's model on the GPU beside the next one's.
    make = partial(StopwatchCallback, weakref.proxy(trainer))
    callback = callback_of(trainer, make, options, attachment)
    callback._trainable |= trainable(trainer.model)
    trainer.callback_handler.callbacks.append(callback)
    try:
        yield
    finally:
        trainer.pop_callback(callback)


def _notes(trainer: Trainer) -> Iterator[str]:
    for other in trainer.callback_handler.callbacks:
        if isinstance(other, EarlyStoppingCallback):
            yield own_stopping("EarlyStoppingCallback", other.early_stopping_patience)
    if trainer.args.load_best_model_at_end:
        yield "the script sets load_best_model_at_end, so the weights are left as it has them"
