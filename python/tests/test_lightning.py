import pytest
from lightning.pytorch.callbacks import EMAWeightAveraging, LambdaCallback, ModelCheckpoint

from lightning_job import Module, make_trainer
from monitor import FOR_EVER, best_at_stop, events, guard, rows, series, write_stop
from stopwatch_tui.lightning import StopwatchCallback
from torch_model import val_loss


def fit(trainer, **arguments):
    """Trains a new module, and returns the validation loss of the weights that it ends on."""
    module = Module()
    trainer.fit(module, **arguments)
    return pytest.approx(val_loss(module.network), rel=1e-5)


@pytest.mark.parametrize("val_check_interval", [1.0, 0.5])
def test_stops_early_on_the_best_weights(val_check_interval):
    callback = StopwatchCallback()
    trainer = make_trainer(callback, max_epochs=FOR_EVER, val_check_interval=val_check_interval)
    with guard("--patience", "3"):
        final_loss = fit(trainer)
    assert (callback.best.step, final_loss) == best_at_stop("val_loss", patience=3)
    assert val_loss(Module.load_from_checkpoint(callback.best.checkpoint).network) == final_loss


@pytest.mark.parametrize(
    ("settings", "validated_at"),
    [
        ({}, [4, 8, 12]),
        ({"val_check_interval": 0.5}, [2, 4, 6, 8, 10, 12]),
        ({"check_val_every_n_epoch": 2}, [8]),
    ],
)
def test_each_value_is_logged_once_and_the_sanity_check_never(settings, validated_at):
    trainer = make_trainer(StopwatchCallback(), max_epochs=3, num_sanity_val_steps=2, **settings)
    fit(trainer)
    trainer.validate(trainer.lightning_module, verbose=False)

    def steps_with(name):
        return [row["step"] for row in rows() if name in row]

    assert steps_with("val_loss") == validated_at
    assert steps_with("train_loss") == [2, 4, 6, 8, 10, 12]
    assert steps_with("epoch_loss") == [4, 8, 12]


def test_min_epochs_delays_the_stop_and_the_epochs_until_then_count(capsys):
    stopper = LambdaCallback(on_train_epoch_end=lambda *_: write_stop("val_loss", epoch=0, step=4))
    trainer = make_trainer(stopper, StopwatchCallback(), min_epochs=12, max_epochs=FOR_EVER)
    final_loss = fit(trainer)
    losses = series("val_loss")
    assert len(losses) == 12
    assert final_loss == min(losses.values()) != losses[4]
    assert events() == ["start", "stopped", "end"]
    assert "min_epochs" in capsys.readouterr().err


def test_with_weight_averaging_the_best_are_the_averaged_weights():
    final_loss = fit(
        make_trainer(StopwatchCallback(), EMAWeightAveraging(decay=0.8), max_epochs=25)
    )
    losses = series("val_loss")
    assert final_loss == min(losses.values()) != losses[100]


def test_a_resume_from_the_best_checkpoint_can_end_on_it():
    first = StopwatchCallback()
    best_loss = fit(make_trainer(first, max_epochs=20)).expected
    trainer = make_trainer(StopwatchCallback(), max_epochs=20)
    assert fit(trainer, ckpt_path=first.best.checkpoint) == best_loss


def test_a_resume_into_a_new_log_ends_on_the_best_weights_from_before():
    checkpoints = ModelCheckpoint("checkpoints", save_last=True)
    fit(make_trainer(StopwatchCallback("first.jsonl"), checkpoints, max_epochs=20))
    trainer = make_trainer(StopwatchCallback(), max_epochs=23)
    final_loss = fit(trainer, ckpt_path=checkpoints.last_model_path)
    assert final_loss == min(series("val_loss", log="first.jsonl").values())
    assert list(series("val_loss")) == [84, 88, 92]
