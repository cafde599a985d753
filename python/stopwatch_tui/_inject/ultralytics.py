"""The `train` of Ultralytics' trainers, which `model.train` and the `yolo` command call."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .. import ultralytics as plain
from .._ranks import Alone, Ranks
from .attachment import Attachment
from .callbacks import careful, own_stopping


@careful("on_train_start")
class StopwatchCallback(plain.StopwatchCallback):
    attachment: Attachment

    def admit(self, trainer: Any) -> None:
        owners = (getattr(hook, "__self__", None) for hook in trainer.callbacks["on_train_start"])
        has_own = any(isinstance(it, plain.StopwatchCallback) and it is not self for it in owners)
        patience = trainer.args.patience
        notes = [own_stopping("early stopping", patience)] if 0 < patience < trainer.epochs else []
        # Rank 0 acts alone, and Ultralytics tells the others.
        if Ranks().is_leader:
            self.attachment.begin(Alone(), has_own_callback=has_own, notes=notes)


@contextmanager
def attach(trainer: Any, _: dict[str, Any], attachment: Attachment) -> Iterator[None]:
    callback = StopwatchCallback()
    callback.attachment = attachment
    # For several GPUs it only starts workers, and each of those comes here.
    if not getattr(trainer, "ddp", False):
        callback.add_to(trainer)
    try:
        yield
    finally:
        # The lists may be the model's, which trains again.
        for hooks in trainer.callbacks.values():
            hooks[:] = [hook for hook in hooks if getattr(hook, "__self__", None) is not callback]
