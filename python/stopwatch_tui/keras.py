"""Keras 3: `model.fit(..., callbacks=[StopwatchCallback()])`."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import keras
from keras.callbacks import Callback, EarlyStopping, LambdaCallback, SwapEMAWeights

from ._best_weights import KeepOptions
from ._callers import variables_of
from ._goals import Stated
from ._keras_phase import Phase, last_phases, token
from ._messages import say
from ._rate import Rate, has_foreign
from ._stop import Mode, Point, StrPath
from ._stopwatch import Facts
from ._training import Training

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MODES: dict[str | None, Mode] = {"up": "max", "down": "min", "max": "max", "min": "min"}


class StopwatchCallback(Callback):
    """Logs each epoch, obeys a stop at the next batch, and restores the best weights.

    `options` are those of `BestWeights`. After `fit`, `best` is the point that was kept, and
    `stopped` says whether a stop ended it.
    """

    def __init__(self, log: StrPath | None = None, **options: Unpack[KeepOptions]) -> None:
        super().__init__()
        self.params: dict[str, Any] = {}  # Only `fit` is sure to set them.
        self.best: Point | None = None
        self._training = Training(log, options)
        self._others: list[Callback] = []
        self._settings: dict[str, object] | None = None

    @property
    def stopped(self) -> bool:
        return self._training.is_stopped

    def set_params(self, params: dict[str, Any]) -> None:
        super().set_params(params)
        # Before a backup or a schedule moves the learning rate: a restart is known by its params.
        self._settings = _optimizer_params(self.model)

    def on_train_begin(self, logs: object = None) -> None:
        self._epoch: int | None = None
        self._validated: int | None = None
        self._names: set[str] = set()
        if callbacks := _fit_arguments().get("callbacks"):
            self._others = [other for other in callbacks.callbacks if type(other) is not _Hook]
            callbacks.callbacks = self._in_order()
        self._network = _Model(self, self._others)
        self._rate = Rate(self._read_rate, self._may_rate_move)

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        # Only now has `BackupAndRestore` had its turn.
        if self._epoch is None:
            self._begin(epoch)
        self._epoch = epoch + 1

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        if self._epoch is not None:
            self._obey()

    def on_epoch_end(self, epoch: int, logs: Mapping[str, object] | None = None) -> None:
        self.on_epoch_begin(epoch)  # A loop of the user's own may not have.
        self._evaluate(logs or {})
        if not self._others:
            self._end_epoch(epoch, logs)

    def on_train_end(self, logs: object = None) -> None:
        if self._epoch is None:  # Resumed at its last epoch.
            self._epoch = self.params.get("epochs", 0)
            self._begin(self._epoch)
        model = self._network
        if self._validated not in (None, model.mark()) and not self.stopped:
            self._validate_last_weights()
        self._training.weights.note_mark(model.mark())
        self.best = self._training.end(model, Point(self._epoch))
        self._others = []

    def _in_order(self) -> list[Callback]:
        """With a hook first and a hook last, and itself after what else restores weights."""
        order = list(self._others)
        restorers = [at for at, other in enumerate(order) if isinstance(other, EarlyStopping)]
        if restorers and self in order[: restorers[-1]]:
            order.insert(restorers[-1], order.pop(order.index(self)))
        return [_Hook(on_test_end=self._on_validated), *order, _Hook(on_epoch_end=self._end_epoch)]

    def _begin(self, epochs_done: int) -> None:
        arguments = _fit_arguments()
        # `initial_epoch` may as well begin a second phase.
        is_restored = bool(getattr(self.model, "_initial_epoch", None))
        phase = Phase.of(self.model, arguments.get("validation_data"))
        last, last_phases[self.model] = last_phases.get(self.model, phase), phase
        # A new phase often begins worse than the last one ended, and needs a best of its own.
        may_resume = epochs_done and (is_restored or not phase.follows(last))
        facts: Facts = {
            "framework": "keras",
            "resume": (is_restored or None) if may_resume else False,
            "total_epochs": self.params.get("epochs"),
            "params": {
                "batch_size": arguments.get("batch_size"),
                **(self._settings or _optimizer_params(self.model)),
                "parameters": self.model.count_params() if self.model.built else None,
            },
        }
        model = self._network
        is_new = self._training.begin(model, Point(epochs_done), facts)
        if is_new and epochs_done and phase.measure == last.measure:
            self._training.weights.resume_by_mark(Point(epochs_done), model.mark())

    def _on_validated(self, logs: Mapping[str, object] | None = None) -> None:
        """Before any other callback, which may swap the averaged weights out again."""
        self._validated = self._network.mark()
        self._training.weights.note_mark(self._validated)
        values = _prefixed(logs or {})
        self._training.weights.state(self._stated(values))
        self._training.consider(values, Point(self._epoch))

    def _end_epoch(self, epoch: int, logs: Mapping[str, object] | None = None) -> None:
        """After all other callbacks, which may have added values."""
        self._evaluate(logs or {})
        self._training.log(self._rate.values(), Point(self._epoch))
        self._training.weights.note_mark(self._network.mark())
        self._obey()

    def _validate_last_weights(self) -> None:
        """Averaged, or trained past the last validation: they may be better than any so far."""
        arguments = _fit_arguments()
        try:
            self._network.unshare()
            x, y, weights = keras.utils.unpack_x_y_sample_weight(arguments["validation_data"])
            logs = self.model.evaluate(
                x,
                y,
                sample_weight=weights,
                batch_size=arguments["validation_batch_size"] or arguments["batch_size"],
                steps=arguments["validation_steps"],
                verbose=0,
                return_dict=True,
            )
        except Exception as error:
            say(f"cannot validate the last weights: {error}")
        else:
            self._evaluate(_prefixed(logs))

    def _evaluate(self, values: Mapping[str, object]) -> None:
        self._training.weights.state(self._stated(values))
        self._training.evaluate(values, Point(self._epoch))

    def _stated(self, values: Mapping[str, object]) -> Stated:
        self._names.update(name for name in values if str(name).startswith("val_"))
        modes: dict[str, Mode] = {"val_loss": "min"}
        for metric in _all_metrics(self.model.metrics):
            if mode := _MODES.get(getattr(metric, "_direction", None)):
                modes[f"val_{metric.name}"] = mode
        judges = [other for other in self._others if isinstance(other, EarlyStopping)]
        judges += (other for other in self._others if getattr(other, "save_best_only", False))
        # Keras only warns of a monitor that is never logged, such as `val_acc`.
        judges = [other for other in judges if getattr(other, "monitor", None) in self._names]
        if not judges:
            return Stated(modes=modes)
        if mode := _MODES.get(getattr(judges[0], "mode", None)):
            modes[judges[0].monitor] = mode
        return Stated(judges[0].monitor, modes)

    def _read_rate(self) -> float:
        return float(keras.ops.convert_to_numpy(self.model.optimizer.learning_rate))

    def _may_rate_move(self) -> bool:
        """Keras's own scheduling callbacks log the rate themselves."""
        optimizer = getattr(self.model.optimizer, "inner_optimizer", self.model.optimizer)
        is_scheduled = not isinstance(optimizer.get_config()["learning_rate"], (int, float))
        return is_scheduled or has_foreign(self._others, "keras")

    def _obey(self) -> None:
        if self._training.watch.should_stop():
            self.model.stop_training = True


class _Hook(LambdaCallback):
    """A hook of the callback's that needs another turn than its own."""


class _Model:
    """Through the callback's `model` each time: on JAX that is what fetches the current state."""

    suffix = ".weights.h5"

    def __init__(self, callback: Callback, others: list[Callback]) -> None:
        self._callback = callback
        self._averagers = [other for other in others if isinstance(other, SwapEMAWeights)]

    def save(self, path: Path) -> None:
        self._callback.model.save_weights(path)

    def load(self, path: Path) -> None:
        self._callback.model.load_weights(path)
        for averager in self._averagers:
            # As Keras leaves it after a fit: another swap must not bring other weights in.
            averager._finalize_ema_values()
            self.unshare()

    def unshare(self) -> None:
        """On JAX, weights set from their averages are the same buffers, and a step deletes them."""
        for weight in self._callback.model.trainable_weights:
            weight.assign(weight.numpy())

    def mark(self) -> int:
        """A fingerprint of the weights, from the first number of each."""
        weights = [weight for weight in self._callback.model.weights if 0 not in weight.shape]
        firsts = [weight.value[(0,) * len(weight.shape)] for weight in weights]
        return zlib.crc32(b"".join(keras.ops.convert_to_numpy(n).tobytes() for n in firsts))

    def identity(self) -> object:
        model = self._callback.model
        validation = token(_fit_arguments().get("validation_data"))
        return model, getattr(model, "optimizer", None), self.mark(), validation

    def remember(self) -> Callable[[], object]:
        model = self._callback.model
        variables = [*model.weights, *getattr(getattr(model, "optimizer", None), "variables", [])]
        values = [variable.numpy().copy() for variable in variables]
        return lambda: [variable.assign(value) for variable, value in zip(variables, values)]


def _fit_arguments() -> Mapping[str, Any]:
    """Empty under a training loop of the user's own."""
    arguments = variables_of("fit", "callbacks", "validation_data")
    return arguments if isinstance(arguments.get("callbacks"), keras.callbacks.CallbackList) else {}


def _prefixed(logs: Mapping[str, object]) -> dict[str, object]:
    return {f"val_{name}": value for name, value in logs.items()}


def _all_metrics(metrics: list[Any]) -> Iterator[Any]:
    for metric in metrics:
        yield metric
        yield from _all_metrics(getattr(metric, "metrics", []))


def _optimizer_params(model: keras.Model | None) -> dict[str, object]:
    params: dict[str, object] = {}
    if optimizer := getattr(model, "optimizer", None):
        optimizer = getattr(optimizer, "inner_optimizer", optimizer)
        # A learning-rate schedule need not be able to describe itself.
        with suppress(Exception):
            params |= optimizer.get_config()
        params |= {"name": None, "optimizer": type(optimizer).__name__}
    return params
