import keras
import pytest

from monitor import FOR_EVER, STOP_FILE, best_at_stop, events, guard, series
from noisy_data import X_TRAIN, X_VAL, Y_TRAIN, Y_VAL, val_mse
from stopwatch_tui.keras import StopwatchCallback


def fit(*callbacks, **settings):
    """Trains a new model, and returns the validation loss of the weights that it ends on."""
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [keras.Input((12,)), keras.layers.Dense(64, "relu"), keras.layers.Dense(1)]
    )
    model.compile(keras.optimizers.Adam(0.01), "mse", metrics=["mae"])
    validation = (X_VAL, Y_VAL)
    model.fit(
        X_TRAIN, Y_TRAIN, 16, verbose=0, validation_data=validation, callbacks=callbacks, **settings
    )
    return pytest.approx(val_mse(model.predict(X_VAL, verbose=0)), rel=1e-5)


def test_stops_early_on_the_best_weights():
    callback = StopwatchCallback()
    with guard("--patience", "3"):
        final_loss = fit(callback, epochs=FOR_EVER)
    epoch, loss = best_at_stop("val_loss", patience=3, by="epoch")
    assert (callback.best.epoch, final_loss) == (epoch, loss)
    assert epoch in series("loss", by="epoch")


def test_a_touch_ends_the_epoch_at_once_and_that_epoch_does_not_count():
    batches = []

    def touch_in_third_epoch(batch, logs):
        batches.append(batch)
        if len(batches) == 10:
            STOP_FILE.touch()

    toucher = keras.callbacks.LambdaCallback(on_train_batch_begin=touch_in_third_epoch)
    final_loss = fit(toucher, StopwatchCallback(), epochs=FOR_EVER)
    losses = series("val_loss", by="epoch")
    assert (len(batches), list(losses)) == (10, [1, 2])
    assert final_loss == min(losses.values())


def test_a_run_that_is_never_stopped_ends_on_the_best_weights():
    final_loss = fit(StopwatchCallback(), epochs=21, validation_freq=2)
    losses = series("val_loss", by="epoch")
    assert final_loss == min(losses.values()) != losses[20]
    assert events() == ["start", "end"]


def test_a_restored_backup_ends_on_the_best_weights_from_before_the_crash():
    def crash(epoch, logs):
        if epoch == 20:
            raise MemoryError

    backup = keras.callbacks.BackupAndRestore("backup")
    crasher = keras.callbacks.LambdaCallback(on_epoch_begin=crash)
    with pytest.raises(MemoryError):
        fit(StopwatchCallback(), backup, crasher, epochs=23)
    best_before = min(series("val_loss", by="epoch").values())
    assert fit(StopwatchCallback(), backup, epochs=23) == best_before
