"""Tells a Keras model's next phase from a resume, and whether the two phases' losses compare."""

from __future__ import annotations

import weakref
import zlib
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import keras

from ._loop import Same

_ROWS_SAMPLED = 64


@dataclass(frozen=True)
class Phase:
    setup: list[weakref.ref[Any]]
    """Each `compile` makes these anew."""
    measure: object
    """Under another loss, penalty or validation set, the same weights score otherwise."""

    @classmethod
    def of(cls, model: keras.Model, validation: object) -> Phase:
        made = (getattr(model, name, None) for name in ("optimizer", "_compile_config"))
        loss: object = None
        with suppress(Exception):  # A loss of the user's own need not describe itself.
            loss = [model.get_compile_config().get(name) for name in ("loss", "loss_weights")]
        penalties = (getattr(weight, "regularizer", None) for weight in model.trainable_weights)
        measure = loss, [getattr(it, "__dict__", it) for it in penalties if it], token(validation)
        return cls([weakref.ref(it) for it in made if it is not None], measure)

    def follows(self, earlier: Phase) -> bool:
        is_same = [Same(ref()) for ref in self.setup] == [Same(ref()) for ref in earlier.setup]
        return not is_same or self.measure != earlier.measure


last_phases: weakref.WeakKeyDictionary[keras.Model, Phase] = weakref.WeakKeyDictionary()


def token(data: Any) -> object:
    """Equal for the same data. Arrays go by a sample, as `validation_split` cuts them anew."""
    if isinstance(data, dict):
        return {name: token(part) for name, part in data.items()}
    if isinstance(data, (tuple, list)):
        return [token(part) for part in data[:_ROWS_SAMPLED]]
    if isinstance(data, (int, float, str, type(None))):
        return data
    with suppress(Exception):
        sample = keras.ops.convert_to_numpy(data[:: max(1, data.shape[0] // _ROWS_SAMPLED)])
        return tuple(data.shape), zlib.crc32(sample.tobytes())
    return Same(data)
