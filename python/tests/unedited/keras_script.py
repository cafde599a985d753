"""Knows nothing of stopwatch-tui. Its arguments name what it does of its own accord."""

import sys
from pathlib import Path

import keras
import numpy as np

random = np.random.default_rng(0)
x = random.normal(size=(192, 12)).astype("float32")
y = x[:, 0] - x[:, 1] + random.normal(size=192).astype("float32")
validation = x[64:], y[64:]

keras.utils.set_random_seed(0)
layers = [keras.Input((12,)), keras.layers.Dense(64, "relu"), keras.layers.Dense(1)]
model = keras.Sequential(layers)
model.compile(keras.optimizers.Adam(0.01), "mse")

callbacks = []
if "own" in sys.argv:
    # Its best is by the training loss, and so is not ours.
    callbacks.append(keras.callbacks.EarlyStopping("loss", patience=900, restore_best_weights=True))
if "loop" in sys.argv:
    for _ in range(60):
        model.fit(x[:64], y[:64], 16, validation_data=validation, verbose=0)
else:
    epochs = 8 if "short" in sys.argv else 1_000_000
    model.fit(x[:64], y[:64], 16, epochs, 2, callbacks, validation_data=validation)
assert len(callbacks) == ("own" in sys.argv)

model.save("model.keras")
saved = keras.saving.load_model("model.keras")
Path("loss-0").write_text(str(saved.evaluate(*validation, verbose=0)))
