"""So few and so noisy rows that any model soon overfits them."""

import numpy as np

_random = np.random.default_rng(0)


def _rows(count):
    x = _random.normal(size=(count, 12)).astype(np.float32)
    return x, (x[:, 0] - x[:, 1] + _random.normal(size=count)).astype(np.float32)


X_TRAIN, Y_TRAIN = _rows(64)
X_VAL, Y_VAL = _rows(128)


def val_mse(predictions):
    return float(np.mean((np.asarray(predictions).ravel() - Y_VAL) ** 2))
