"""The callback for Lightning, under either of its names."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _torch
from ._best_weights import KeepOptions
from ._earlier import EarlierFit, find_fit, from_version_1
from ._exit import Launcher
from ._lightning_metrics import Metrics
from ._lightning_model import Model, StrategyRanks
from ._lightning_names import package_of
from ._location import fixed_log, log_path, possible_logs
from ._messages import say
from ._rate import Rate, has_foreign
from ._stop import Point, StrPath
from ._stopwatch import Facts
from ._training import Training

if TYPE_CHECKING:
    from lightning.pytorch import Callback, LightningModule, Trainer
    from typing_extensions import Unpack


class Hooks:
    """Logs what the module logs, obeys a stop at the next batch, and restores the best weights.

    `options` are those of `BestWeights`. After `fit`, `best` is the point that was kept, and
    `stopped` says whether a stop ended it.
    """

    def __init__(self, log: StrPath | None = None, **options: Unpack[KeepOptions]) -> None:
        self.best: Point | None = None
        self._training = Training(log, options)
        self._folder = Path(options.get("folder") or f"{log_path(log)}.best").absolute()
        self._loaded: dict[str, Any] | None = None
        self._fit: _Fit | None = None
        self._early: Callback | None = None
        """The hooks that must run before all other callbacks'."""
        self._launcher = Launcher(fixed_log(log), possible_logs)

    @property
    def stopped(self) -> bool:
        return self._training.is_stopped

    def state_dict(self) -> dict[str, Any]:
        return {"version": 2, "place": self._training.place}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._loaded = state_dict

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._fit = fit = _Fit(trainer, self._training)
        kinds = package_of(trainer).callbacks
        early = kinds.LambdaCallback(
            on_train_epoch_start=self._catch_up,
            on_train_end=self._catch_up,
            on_validation_start=self._begin_validation,
        )
        # Itself after callbacks that change the weights at the end, and before checkpoints.
        others = sorted(
            self._without_early(trainer),
            key=lambda other: (isinstance(other, kinds.Checkpoint), other is self),
        )
        trainer.callbacks = [early, *others]
        self._early = early
        fit.begin(self._resumed(trainer))

    def on_train_batch_end(self, trainer: Trainer, *_: object, **__: object) -> None:
        if self._fit:
            self._fit.end_batch()

    def on_validation_batch_start(self, trainer: Trainer, *_: object, **__: object) -> None:
        if self._fit:
            self._fit.note_validated_weights()

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._fit:
            self._fit.end_validation()

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._fit:
            self._fit.end_epoch()

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self._fit:
            self._fit.validate_last_weights()
            self.best = self._fit.end()
        self._leave(trainer)

    def on_exception(self, trainer: Trainer, *_: object, **__: object) -> None:
        self._leave(trainer)

    def _catch_up(self, *_: object) -> None:
        if self._fit:
            self._fit.catch_up()

    def _begin_validation(self, *_: object) -> None:
        if self._fit:
            self._fit.begin_validation()

    def _leave(self, trainer: Trainer) -> None:
        """The sanity check and `Trainer.validate` reach the validation hooks too."""
        self._fit = None
        trainer.callbacks = self._without_early(trainer)
        self._early = None

    def _without_early(self, trainer: Trainer) -> list[Callback]:
        return [other for other in trainer.callbacks if other is not self._early]

    def _resumed(self, trainer: Trainer) -> EarlierFit | None:
        """The fit that made the checkpoint, or the one that this Trainer carries on."""
        state, self._loaded = self._loaded, None
        if not (trainer.global_step and trainer.is_global_zero):
            return None
        state = state or ({} if trainer.ckpt_path else self.state_dict())
        if "history" in state:
            return from_version_1(self._folder, state["history"])
        return find_fit(self._folder, state["place"]) if state.get("place") else None


class _Fit:
    """One call of `fit`."""

    def __init__(self, trainer: Trainer, training: Training) -> None:
        self._trainer = trainer
        self._training = training
        self._model = Model(trainer)
        self._metrics = Metrics(trainer)
        self._rate = Rate(
            lambda: trainer.optimizers[0].param_groups[0]["lr"], lambda: _may_rate_move(trainer)
        )
        self._logged_step = trainer.global_step
        self._ended_epoch: Point | None = None
        self._mark_before_validation: int | None = None
        self._validated: tuple[int, int] | None = None
        """The step and the mark of the weights that were last validated."""
        self._is_delayed = False

    def begin(self, resumed: EarlierFit | None) -> None:
        trainer = self._trainer
        steps = trainer.estimated_stepping_batches
        facts: Facts = {
            "framework": "lightning",
            # A second `fit` of one Trainer may as well be a second phase.
            "resume": (bool(trainer.ckpt_path) or None) if trainer.global_step else False,
            "total_epochs": trainer.max_epochs if (trainer.max_epochs or 0) > 0 else None,
            "total_steps": steps if 0 < steps < math.inf else None,
            "params": _params(trainer),
        }
        ranks = StrategyRanks(trainer)
        is_new = self._training.begin(self._model, self._now(), facts, ranks=ranks, resumed=resumed)
        if is_new and trainer.global_step:
            self._training.weights.resume_from(resumed, Point(step=trainer.global_step))

    def end_batch(self) -> None:
        trainer = self._trainer
        if 0 < trainer.log_every_n_steps <= trainer.global_step - self._logged_step:
            self._log_training()
        self._obey(epochs_done=trainer.current_epoch)

    def begin_validation(self) -> None:
        self._metrics.note()
        self._mark_before_validation = _torch.mark(self._trainer.lightning_module)

    def note_validated_weights(self) -> None:
        """Averaging swaps its weights in for the validation, and may not have them saved."""
        before, self._mark_before_validation = self._mark_before_validation, None
        if before is not None:
            mark = _torch.mark(self._trainer.lightning_module)
            self._validated = self._trainer.global_step, mark
            if mark != before:
                self._model.pin()

    def end_validation(self, point: Point | None = None) -> None:
        fresh = self._metrics.of_validation()
        self._training.weights.state(self._metrics.stated())
        self._training.evaluate(fresh, point or self._now())
        self._training.log(self._rate.values(), point or self._now())
        self._model.unpin()

    def end_epoch(self) -> None:
        self._log_training()
        self._metrics.note()
        self._ended_epoch = self._now()
        self._obey(epochs_done=self._trainer.current_epoch + 1)

    def catch_up(self) -> None:
        """The module's `on_train_epoch_end` comes after the callbacks', and may log a score."""
        point, self._ended_epoch = self._ended_epoch, None
        if point:
            fresh = self._metrics.of_epoch_end()
            self._training.weights.state(self._metrics.stated())
            self._training.evaluate(fresh, point)

    def validate_last_weights(self) -> None:
        """Averaged, or trained past the last validation: they may be better than any so far."""
        trainer = self._trainer
        now = trainer.global_step, _torch.mark(trainer.lightning_module)
        is_due = self._validated not in (None, now) and not self._training.is_stopped
        if not self._training.watch.ranks.share(is_due):
            return
        # Alone: other callbacks have had their end, and averaging would swap again.
        callbacks, trainer.callbacks = trainer.callbacks, []
        self._metrics.note()
        try:
            trainer.validating = True
            trainer.fit_loop.epoch_loop.val_loop.run()
        except Exception as error:
            if trainer.world_size > 1:  # The other ranks are waiting.
                raise
            say(f"cannot validate the last weights: {error}")
            return
        finally:
            trainer.training = True
            trainer.callbacks = callbacks
        self._model.pin()
        self.end_validation(Point(max(trainer.current_epoch - 1, 0), trainer.global_step))

    def end(self) -> Point | None:
        return self._training.end(self._model, self._now())

    def _now(self) -> Point:
        return Point(self._trainer.current_epoch, self._trainer.global_step)

    def _log_training(self) -> None:
        self._logged_step = self._trainer.global_step
        self._training.log(self._metrics.of_training(), self._now())

    def _obey(self, epochs_done: int) -> None:
        trainer, watch = self._trainer, self._training.watch
        min_epochs, min_steps = trainer.min_epochs or 0, trainer.min_steps or 0
        if epochs_done >= min_epochs and trainer.global_step >= min_steps:
            trainer.should_stop |= watch.should_stop()
        elif trainer.is_global_zero:
            # Not acknowledged yet: it may be cancelled, and the evaluations until then count.
            waiting = watch.requested() is not None
            if waiting and not self._is_delayed:
                say("the stop waits for the Trainer's min_epochs and min_steps")
            self._is_delayed = waiting


def _may_rate_move(trainer: Trainer) -> bool:
    module = trainer.lightning_module
    package = package_of(trainer)
    steps_itself = type(module).optimizer_step is not package.LightningModule.optimizer_step
    return (
        bool(trainer.lr_scheduler_configs)
        or steps_itself
        or not module.automatic_optimization
        # The first is our own.
        or has_foreign(trainer.callbacks[1:], package.__name__.partition(".")[0])
    )


def _params(trainer: Trainer) -> Mapping[str, object]:
    data = getattr(trainer.datamodule, "hparams", None) or {}
    return ChainMap(trainer.lightning_module.hparams, data)
