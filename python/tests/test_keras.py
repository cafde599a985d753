from pathlib import Path

import keras
import pytest

from monitor import FOR_EVER, STOP_FILE, best_at_stop, declared, events, guard, series, verdicts
from noisy_data import X_TRAIN, X_VAL, Y_TRAIN, Y_VAL, val_mse
from stopwatch_tui.keras import StopwatchCallback


def make_model(seed=0, metrics=("mae",), **optimizer):
    keras.utils.set_random_seed(seed)
    model = keras.Sequential(
        [keras.Input((12,)), keras.layers.Dense(64, "relu"), keras.layers.Dense(1)]
    )
    model.compile(keras.optimizers.Adam(0.01, **optimizer), "mse", metrics=list(metrics))
    return model


def fit(*callbacks, model=None, **settings):
    """Returns the validation loss of the weights that the model ends on."""
    model = model or make_model()
    settings |= {"verbose": 0, "shuffle": False, "validation_data": (X_VAL, Y_VAL)}
    model.fit(X_TRAIN, Y_TRAIN, 16, callbacks=list(callbacks), **settings)
    return pytest.approx(val_mse(model.predict(X_VAL, 128, verbose=0)), rel=1e-5)


def crash_at(last):
    def crash(epoch, logs):
        if epoch == last:
            raise MemoryError

    return keras.callbacks.LambdaCallback(on_epoch_begin=crash)


def test_stops_early_on_the_best_weights():
    callback = StopwatchCallback()
    with guard("--patience", "3"):
        final_loss = fit(callback, epochs=FOR_EVER)
    epoch, loss = best_at_stop("val_loss", patience=3, by="epoch")
    assert final_loss == callback.best.value <= loss
    assert epoch in series("loss", by="epoch")


def test_a_touch_ends_the_epoch_at_once_and_its_weights_may_still_be_the_best():
    batches = []

    def touch_in_third_epoch(batch, logs):
        batches.append(batch)
        if len(batches) == 10:
            STOP_FILE.touch()

    toucher = keras.callbacks.LambdaCallback(on_train_batch_begin=touch_in_third_epoch)
    final_loss = fit(toucher, callback := StopwatchCallback(), epochs=FOR_EVER)
    losses = series("val_loss", by="epoch")
    assert (len(batches), list(losses)) == (10, [1, 2])
    assert final_loss == callback.best.value < min(losses.values())


def test_a_run_that_is_never_stopped_ends_on_the_best_weights():
    final_loss = fit(StopwatchCallback(), epochs=21, validation_freq=2)
    losses = series("val_loss", by="epoch")
    assert final_loss == min(losses.values()) != losses[20]
    assert events() == ["start", "end"]


def test_a_learning_rate_is_logged_if_it_may_move():
    model = make_model()
    decay = keras.optimizers.schedules.ExponentialDecay(0.01, 4, 0.5)
    model.compile(keras.optimizers.Adam(decay), "mse")
    fit(StopwatchCallback(), model=model, epochs=2)
    assert series("learning_rate", by="epoch") == pytest.approx({1: 0.005, 2: 0.0025})
    fit(StopwatchCallback("own.jsonl"), crash_at(9), epochs=2)
    assert series("learning_rate", "epoch", Path("own.jsonl")) == pytest.approx({1: 0.01, 2: 0.01})
    fit(StopwatchCallback("fixed.jsonl"), epochs=2)
    assert series("learning_rate", "epoch", Path("fixed.jsonl")) == {}


def test_a_learning_rate_that_cannot_be_read_ends_nothing(monkeypatch):
    monkeypatch.setattr(StopwatchCallback, "_read_rate", lambda _: 1 / 0)
    fit(StopwatchCallback(), crash_at(9), epochs=2)
    assert (len(series("val_loss", by="epoch")), series("learning_rate", by="epoch")) == (2, {})


def test_the_start_row_says_what_keras_knows():
    fit(StopwatchCallback(), epochs=2)
    (start,) = declared()
    assert start.items() >= {"framework": "keras", "resume": False, "total_epochs": 2}.items()
    assert (start["params"]["batch_size"], start["params"]["optimizer"]) == (16, "Adam")
    assert start["modes"]["val_loss"] == "min"
    assert "metric" not in start


@pytest.mark.parametrize("swap_on_epoch", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_the_averaged_weights_that_were_validated_are_kept(order, swap_on_epoch):
    model = make_model(use_ema=True, ema_momentum=0.8)
    swap, callback = keras.callbacks.SwapEMAWeights(swap_on_epoch), StopwatchCallback()
    assert fit(*[swap, callback][::order], model=model, epochs=15) == callback.best.value
    assert callback.best.epoch < 15
    swapped = model.evaluate(X_VAL, Y_VAL, verbose=0, callbacks=[type(swap)()])[0]
    assert swapped == pytest.approx(callback.best.value, rel=1e-5)


@pytest.mark.parametrize(
    ("optimizer", "settings"),
    [
        ({}, {"epochs": 3, "validation_freq": 2}),
        ({"use_ema": True, "ema_momentum": 0.8, "beta_1": 0.99}, {"epochs": 6}),
    ],
    ids=["past the last validation", "averaged at the end"],
)
def test_last_weights_that_were_never_validated_are_not_traded_for_worse(optimizer, settings):
    alone = fit(model=make_model(**optimizer), **settings)
    callback = StopwatchCallback()
    assert fit(callback, model=make_model(**optimizer), **settings) == callback.best.value
    assert callback.best.value <= alone.expected * (1 + 1e-5)


@pytest.mark.parametrize("order", [1, -1])
def test_keras_own_early_stopping_names_the_metric_and_does_not_undo_the_choice(order):
    own = keras.callbacks.EarlyStopping(
        "val_mae", min_delta=0.2, patience=99, mode="min", restore_best_weights=True
    )
    model, callback = make_model(), StopwatchCallback()
    fit(*[own, callback][::order], model=model, epochs=12)
    mae = model.evaluate(X_VAL, Y_VAL, verbose=0)[1]
    assert pytest.approx(mae, rel=1e-5) == callback.best.value
    assert callback.best.value == min(series("val_mae", by="epoch").values())
    assert (declared()[0]["metric"], declared()[0]["mode"]) == ("val_mae", "min")


def test_a_monitor_that_is_never_logged_names_no_metric():
    own, callback = keras.callbacks.EarlyStopping("val_acc", mode="max"), StopwatchCallback()
    with pytest.warns(UserWarning, match="val_acc"):
        assert fit(own, callback, epochs=2) == callback.best.value
    assert "metric" not in declared()[0]


def test_a_metrics_own_direction_beats_its_name():
    model = make_model(metrics=[keras.metrics.R2Score(name="error")])
    fit(callback := StopwatchCallback(metric="val_error"), model=model, epochs=12)
    assert callback.best.value == max(series("val_error", by="epoch").values())


def test_a_value_that_a_later_callback_adds_is_logged_and_can_choose():
    scores = iter([0.1, 0.9, 0.3])
    adder = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda _, logs: logs.update(val_f1=next(scores))
    )
    assert (
        fit(StopwatchCallback(metric="val_f1"), adder, epochs=3)
        == (series("val_loss", by="epoch")[2])
    )


def test_a_training_loop_of_the_users_own_ends_on_its_best():
    model, callback = make_model(), StopwatchCallback()
    callbacks = keras.callbacks.CallbackList([callback], model=model)
    callbacks.on_train_begin()
    for epoch, loss in enumerate([0.9, 0.5, 0.6]):
        model.weights[-1].assign([epoch])
        callbacks.on_train_batch_end(0)
        callbacks.on_epoch_end(epoch, {"val_loss": loss})
    callbacks.on_train_end()
    assert (callback.best.value, model.weights[-1].numpy()) == (0.5, [1])


def test_each_fold_keeps_its_weights_under_one_callback():
    callback, folds = StopwatchCallback(), []
    for seed in range(2):
        loss = fit(callback, model=make_model(seed), epochs=2)
        folds.append((loss, callback.best.checkpoint))
    for loss, path in folds:
        (model := make_model()).load_weights(path)
        assert val_mse(model.predict(X_VAL, verbose=0)) == loss
    assert len(declared()) == 2


def test_calls_in_a_loop_are_one_run_that_trains_as_one_call_would():
    whole = fit(StopwatchCallback("whole.jsonl"), epochs=12)
    model, callback = make_model(), StopwatchCallback()
    for _ in range(12):
        final_loss = fit(callback, model=model, epochs=1)
    expected = series("val_loss", by="epoch", log="whole.jsonl")
    assert series("val_loss", by="epoch") == pytest.approx(expected, rel=1e-5)
    assert final_loss == whole.expected == pytest.approx(callback.best.value, rel=1e-5)
    assert callback.best.epoch < 11
    assert len(declared()) == 1


def test_a_stop_ends_the_rest_of_a_loop():
    model, callback = make_model(), StopwatchCallback()
    for call in range(5):
        if call == 2:
            STOP_FILE.touch()
        fit(callback, model=model, epochs=1)
    assert callback.stopped
    assert list(series("val_loss", by="epoch")) == [1, 2]


def test_a_phase_after_a_stopped_one_is_a_new_fit():
    model, callback = make_model(), StopwatchCallback()
    toucher = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: STOP_FILE.touch())
    for others in ([toucher], []):
        fit(*others, callback, model=model, epochs=3)
    assert not callback.stopped
    assert len(declared()) == 2


def test_a_second_phase_carries_on_with_its_own_models_best_only():
    models = [make_model(seed) for seed in range(2)]
    firsts = [fit(StopwatchCallback(), model=model, epochs=12) for model in models]
    for model, first in zip(models, firsts):
        model.layers[0].trainable = False
        model.compile(keras.optimizers.SGD(0.3), "mse")
        assert fit(StopwatchCallback(), model=model, initial_epoch=12, epochs=13) == first.expected
    stranger = fit(StopwatchCallback(), model=make_model(5), initial_epoch=12, epochs=13)
    assert all(stranger != first.expected for first in firsts)
    assert "resume" not in declared()[-1]


@pytest.mark.parametrize("save_freq", ["epoch", 3])
def test_a_restored_backup_ends_on_the_best_weights_from_before_the_crash(save_freq):
    def backup():
        return keras.callbacks.BackupAndRestore("backup", save_freq)

    with pytest.raises(MemoryError):
        fit(StopwatchCallback(), backup(), crash_at(12), epochs=14)
    best_before = min(series("val_loss", by="epoch").values())
    assert fit(StopwatchCallback(), backup(), epochs=14) == best_before
    assert declared()[-1]["resume"] is True


def test_a_restart_has_the_same_params_though_its_learning_rate_has_moved():
    def callbacks():
        decay = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate / 2)
        return keras.callbacks.BackupAndRestore("backup"), decay, StopwatchCallback()

    with pytest.raises(MemoryError):
        fit(*callbacks(), crash_at(2), epochs=3)
    fit(*callbacks(), epochs=3)
    first, second = declared()
    assert first["params"] == second["params"]
    assert first["params"]["learning_rate"] == pytest.approx(0.01)


@pytest.mark.parametrize("change", ["loss", "penalty", "nothing"])
def test_a_phase_that_begins_worse_is_not_stopped_while_it_improves(change):
    model = make_model()
    first = fit(StopwatchCallback(), model=model, epochs=4)
    if change == "penalty":
        model.layers[0].kernel.regularizer = keras.regularizers.L2(1.0)
    loss = (lambda y, guess: (y - guess[:, 0]) ** 2 + 9) if change == "loss" else "mse"
    model.compile(keras.optimizers.SGD(0.001), loss)
    callback = StopwatchCallback()
    fit(callback, model=model, initial_epoch=4, epochs=12)
    assert [run["evaluations"] for run in verdicts()] == [4, 8]
    assert callback.best.value <= first.expected if change == "nothing" else callback.best.epoch > 4


def test_a_loop_over_other_validation_data_is_not_one_run():
    model, callback = make_model(), StopwatchCallback()
    for shard in (slice(32), slice(32), slice(32, 64)):
        x, y = X_TRAIN[shard].copy(), Y_TRAIN[shard].copy()
        model.fit(x, y, validation_split=0.25, epochs=2, verbose=0, callbacks=[callback])
    assert [run["evaluations"] for run in verdicts()] == [4, 2]
