"""Lightning: `Trainer(callbacks=[StopwatchCallback()])`."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint

from ._best_weights import BestWeights, KeepOptions
from ._contenders import Evaluation
from ._log_file import numbers
from ._messages import say
from ._ranks import Ranks, T
from ._stop import Point, StrPath
from ._stopwatch import Stopwatch

if TYPE_CHECKING:
    from typing_extensions import Unpack


class StopwatchCallback(Callback):
    """Logs what the module logs, obeys a stop at the next batch, and restores the best weights.

    `options` are those of `BestWeights`. After `fit`, `best` is the point that was kept.
    """

    def __init__(self, log: StrPath | None = None, **options: Unpack[KeepOptions]) -> None:
        self.best: Point | None = None
        self._log = log
        self._options = options
        self._history: list[Evaluation] | None = None

    def state_dict(self) -> dict[str, Any]:
        return {"history": [asdict(evaluation) for evaluation in self._history or []]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._history = [Evaluation(**fields) for fields in state_dict["history"]]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # After callbacks that change the weights at the end; before those that save this state.
        trainer.callbacks = sorted(
            trainer.callbacks, key=lambda other: (isinstance(other, Checkpoint), other is self)
        )
        self._watch = Stopwatch(self._log, ranks=_StrategyRanks(trainer), framework="lightning")
        self._weights = BestWeights(
            self._watch,
            # In full: that is when weight averaging puts in the weights that were validated.
            save=partial(trainer.save_checkpoint, weights_only=False),
            load=partial(_load, trainer),
            suffix=".ckpt",
            collective=True,
            **self._options,
        )
        if trainer.global_step > 0:
            self._weights.resume(step=trainer.global_step, history=self._history or [])
        self._history = self._weights.history
        self._metrics = _FreshMetrics(trainer)
        self._logged_step = trainer.global_step
        self._delayed = False

    def on_train_batch_end(self, trainer: Trainer, *_: object, **__: object) -> None:
        if 0 < trainer.log_every_n_steps <= trainer.global_step - self._logged_step:
            self._log_training(trainer)
        self._obey(trainer, epochs_done=trainer.current_epoch)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if _is_fitting(trainer):
            self._metrics.begin_validation()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Lightning validates once more after a stop, in mid-epoch.
        if _is_fitting(trainer) and self._watch.stop is None:
            fresh = self._metrics.of_validation()
            self._weights.log(fresh, epoch=trainer.current_epoch, step=trainer.global_step)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._log_training(trainer)
        self._obey(trainer, epochs_done=trainer.current_epoch + 1)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.best = self._weights.finish(overruled=self._delayed)
        self._watch.end()

    def _log_training(self, trainer: Trainer) -> None:
        self._logged_step = trainer.global_step
        if self._watch.stop is None and (fresh := self._metrics.of_training()):
            self._watch.log(fresh, epoch=trainer.current_epoch, step=trainer.global_step)

    def _obey(self, trainer: Trainer, epochs_done: int) -> None:
        min_epochs, min_steps = trainer.min_epochs or 0, trainer.min_steps or 0
        if epochs_done >= min_epochs and trainer.global_step >= min_steps:
            trainer.should_stop |= self._watch.should_stop()
        elif trainer.is_global_zero:
            # Not acknowledged yet: it may be cancelled, and the evaluations until then count.
            waiting = self._watch.requested() is not None
            if waiting and not self._delayed:
                say("the stop waits for the Trainer's min_epochs and min_steps")
            self._delayed = waiting


class _FreshMetrics:
    """`callback_metrics` repeats old values for ever, and a repeat would count against patience."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._before_validation: dict[str, object] = {}
        self._validation_names: set[str] = set()
        self._training: dict[str, float] = {}

    def begin_validation(self) -> None:
        self._before_validation = dict(self._trainer.callback_metrics)

    def of_validation(self) -> dict[str, object]:
        # Only the running loop replaces its tensors, which tells a tie from a repeat.
        fresh = {
            name: value
            for name, value in self._trainer.callback_metrics.items()
            if value is not self._before_validation.get(name)
        }
        self._validation_names.update(fresh)
        return fresh

    def of_training(self) -> dict[str, float]:
        before, self._training = self._training, numbers(self._trainer.callback_metrics)
        return {
            name: value
            for name, value in self._training.items()
            if name not in self._validation_names and value != before.get(name)
        }


class _StrategyRanks(Ranks):
    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer

    @property
    def is_leader(self) -> bool:
        return bool(self._trainer.is_global_zero)

    @property
    def are_joined(self) -> bool:
        return bool(self._trainer.world_size > 1)

    def share(self, value: T) -> T:
        shared: T = self._trainer.strategy.broadcast(value)
        return shared


def _is_fitting(trainer: Trainer) -> bool:
    """The sanity check and `Trainer.validate` reach the validation hooks too."""
    return trainer.state.fn == "fit" and not trainer.sanity_checking


def _load(trainer: Trainer, path: Path) -> None:
    # This job wrote the file, and its hyperparameters may be any object.
    checkpoint = trainer.strategy.load_checkpoint(path, weights_only=False)
    trainer.lightning_module.on_load_checkpoint(checkpoint)
    trainer.strategy.load_model_state_dict(checkpoint, trainer.lightning_module.strict_loading)
