"""Keras 3: `model.fit(..., callbacks=[StopwatchCallback()])`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import keras

from ._best_weights import BestWeights, KeepOptions
from ._stop import Point, StrPath
from ._stopwatch import Stopwatch

if TYPE_CHECKING:
    from typing_extensions import Unpack


class StopwatchCallback(keras.callbacks.Callback):
    """Logs each epoch, obeys a stop at the next batch, and restores the best weights.

    `options` are those of `BestWeights`. After `fit`, `best` is the point that was kept.
    """

    def __init__(self, log: StrPath | None = None, **options: Unpack[KeepOptions]) -> None:
        super().__init__()
        self.best: Point | None = None
        self._log = log
        self._options = options

    def on_train_begin(self, logs: object = None) -> None:
        self._watch = Stopwatch(self._log, framework="keras")
        self._weights = BestWeights(
            self._watch,
            # Through `self.model` each time: on JAX that is what fetches the current state.
            save=lambda path: self.model.save_weights(path),
            load=lambda path: self.model.load_weights(path),
            suffix=".weights.h5",
            **self._options,
        )
        self._begun = False

    def on_epoch_begin(self, epoch: int, logs: object = None) -> None:
        # Keras tells a callback of `initial_epoch` or a restored backup in no other way.
        if epoch > 0 and not self._begun:
            self._weights.resume(epoch=epoch)
        self._begun = True

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        self._obey()

    def on_epoch_end(self, epoch: int, logs: Mapping[str, object] | None = None) -> None:
        # Keras also validates the epoch that a stop cut short.
        if self._watch.stop is None:
            self._weights.log(logs, epoch=epoch + 1)
            self._obey()

    def on_train_end(self, logs: object = None) -> None:
        self.best = self._weights.finish()
        self._watch.end()

    def _obey(self) -> None:
        if self._watch.should_stop():
            self.model.stop_training = True
