"""Lightning's `Trainer.fit`, under either of its names."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .._lightning_hooks import Hooks
from .._lightning_model import StrategyRanks
from .._lightning_names import package_of
from .attachment import Attachment
from .callbacks import callback_of, careful, own_stopping


@careful("on_train_start", "_catch_up", "_begin_validation")
class InjectedHooks(Hooks):
    attachment: Attachment

    def admit(self, trainer: Any, *_: object) -> None:
        # Only now has the module added the callbacks that it configures.
        has_own = any(isinstance(other, Hooks) and other is not self for other in trainer.callbacks)
        ranks = StrategyRanks(trainer)
        self.attachment.begin(ranks, has_own_callback=has_own, notes=_notes(trainer))

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        super().on_train_end(trainer, pl_module)
        saver = trainer.checkpoint_callback
        # `trainer.test()` loads its "best". With no monitor that is the last, and a stop may have
        # come before it had any.
        is_blind = getattr(saver, "save_top_k", 0) and not (saver.monitor and saver.best_model_path)
        if is_blind and self.best and self.best.checkpoint:
            # A file of its own, since loading one sets this path to what it was at the saving.
            place = Path(self.best.checkpoint).parents[1].name
            saver.best_model_path = f"{saver.dirpath}/stopwatch-best-{place}.ckpt"
            trainer.save_checkpoint(saver.best_model_path, weights_only=saver.save_weights_only)

    @classmethod
    @contextmanager
    def attach(cls, trainer: Any, _: dict[str, Any], attachment: Attachment) -> Iterator[None]:
        if trainer.fast_dev_run or _is_tuning(trainer):
            yield
            return
        # It would ask for our callback whenever the script loads a checkpoint.
        warnings.filterwarnings("ignore", r".*following callbacks: \['StopwatchCallback'\]")
        callback = callback_of(trainer, cls, {}, attachment)
        trainer.callbacks = [*trainer.callbacks, callback]
        try:
            yield
        finally:
            callback._leave(trainer)
            trainer.callbacks = [other for other in trainer.callbacks if other is not callback]


def _is_tuning(trainer: Any) -> bool:
    """`Tuner` calls `fit` with a finder that leaves before the training."""
    return any(getattr(other, "_early_exit", False) for other in trainer.callbacks)


def _notes(trainer: Any) -> Iterator[str]:
    kinds = package_of(trainer).callbacks
    for other in trainer.callbacks:
        if isinstance(other, kinds.EarlyStopping):
            yield own_stopping("EarlyStopping", other.patience)
        if isinstance(other, kinds.ModelCheckpoint) and other.monitor:
            yield f"the script's ModelCheckpoint saves its own best, by {other.monitor}"
