from pathlib import Path

import lightning.pytorch.callbacks
import pytest
import torch
import torchmetrics
from lightning.pytorch import Callback
from lightning.pytorch.callbacks import LambdaCallback, ModelCheckpoint, StochasticWeightAveraging
from lightning.pytorch.plugins.io import AsyncCheckpointIO, TorchCheckpointIO

from lightning_job import Module, make_trainer
from monitor import FOR_EVER, best_at_stop, declared, events, guard, rows, run, series, write_stop
from stopwatch_tui.lightning import StopwatchCallback
from torch_model import val_loss


def fit(trainer, module=None, **arguments):
    """Returns the validation loss of the weights that the module ends on."""
    module = module or Module()
    trainer.fit(module, **arguments)
    return pytest.approx(val_loss(module.network), rel=1e-5)


class Average(Callback):
    """As many projects write it: swapped in for validation, and unknown to checkpoints."""

    def __init__(self, swap_in, swap_out):
        setattr(self, swap_in, self.swap)
        setattr(self, swap_out, self.swap)

    def on_fit_start(self, trainer, module):
        self.average = [weight.detach().clone() for weight in module.parameters()]

    def on_train_batch_end(self, trainer, module, *_):
        for average, weight in zip(self.average, module.parameters()):
            average.lerp_(weight.detach(), 0.2)

    def swap(self, trainer, module):
        for average, weight in zip(self.average, module.parameters()):
            held = weight.detach().clone()
            weight.data.copy_(average)
            average.copy_(held)


AVERAGING = {
    "around validation": lambda: Average("on_validation_start", "on_validation_end"),
    "around its epoch": lambda: Average("on_validation_epoch_start", "on_validation_epoch_end"),
}
if hasattr(lightning.pytorch.callbacks, "EMAWeightAveraging"):
    AVERAGING["built in"] = lambda: lightning.pytorch.callbacks.EMAWeightAveraging(decay=0.8)


def test_pytorch_lightning_has_a_callback_that_needs_no_other_name():
    script = Path(__file__).with_name("unedited") / "lightning_script.py"
    code = script.read_text().replace("else [],", "else [StopwatchCallback()],")
    code = (
        code.partition("    trainer.validate(")[0] + '    Path("loss-0").write_text(str(in_memory))'
    )
    code = f"from stopwatch_tui.pytorch_lightning import StopwatchCallback\n{code}"
    check = "\nassert 'lightning' not in sys.modules"
    log, _ = run(["--patience", "3"], "-c", code + check, "pytorch_lightning")
    assert float(Path("loss-0").read_text()) <= best_at_stop("val_loss", 3, log=log)[1] + 1e-5


@pytest.mark.parametrize("val_check_interval", [1.0, 0.5])
def test_stops_early_on_the_best_weights(val_check_interval):
    callback = StopwatchCallback()
    trainer = make_trainer(callback, max_epochs=FOR_EVER, val_check_interval=val_check_interval)
    with guard("--patience", "3"):
        final_loss = fit(trainer)
    assert final_loss == callback.best.value <= best_at_stop("val_loss", patience=3)[1]
    assert val_loss(Module.load_from_checkpoint(callback.best.checkpoint).network) == final_loss


@pytest.mark.parametrize(
    ("settings", "validated_at"),
    [
        ({}, [4, 8, 12]),
        ({"val_check_interval": 0.5}, [2, 4, 6, 8, 10, 12]),
        ({"check_val_every_n_epoch": 2}, [8, 12]),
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


def test_a_learning_rate_is_logged_if_it_may_move():
    class Scheduled(Module):
        def configure_optimizers(self):
            optimizer = super().configure_optimizers()
            return [optimizer], [torch.optim.lr_scheduler.MultiStepLR(optimizer, [3])]

    fit(make_trainer(StopwatchCallback(), max_epochs=4), Scheduled())
    # Lightning steps an epoch's scheduler before it validates.
    assert series("learning_rate") == pytest.approx({4: 0.01, 8: 0.01, 12: 0.001, 16: 0.001})
    fit(make_trainer(StopwatchCallback("fixed.jsonl"), max_epochs=2))
    assert series("learning_rate", log=Path("fixed.jsonl")) == {}


def test_the_start_row_says_what_lightning_knows():
    module = Module()
    module.hparams.update(rate=0.01, api_key="hunter2")
    fit(make_trainer(StopwatchCallback(), max_epochs=2), module)
    (start,) = declared()
    expected = {"framework": "lightning", "resume": False, "total_epochs": 2, "total_steps": 8}
    assert start.items() >= {**expected, "params": {"rate": 0.01}}.items()
    assert "metric" not in start


@pytest.mark.parametrize("kind", AVERAGING)
def test_with_weight_averaging_the_best_are_the_averaged_weights(kind):
    callback = StopwatchCallback()
    final_loss = fit(make_trainer(callback, AVERAGING[kind](), max_epochs=20))
    losses = series("val_loss")
    assert final_loss == callback.best.value == min(losses.values()) != losses[80]
    assert val_loss(Module.load_from_checkpoint(callback.best.checkpoint).network) == final_loss


@pytest.mark.parametrize(
    "settings",
    [
        lambda: make_trainer(max_steps=7, enable_checkpointing=False),
        lambda: make_trainer(StochasticWeightAveraging(0.05, 1, 1, device=None), max_epochs=8),
    ],
    ids=["past the last validation", "averaged at the end"],
)
def test_last_weights_that_were_never_validated_are_not_traded_for_worse(settings):
    alone = fit(settings())
    trainer, callback = settings(), StopwatchCallback()
    trainer.callbacks.insert(0, callback)
    assert fit(trainer) == callback.best.value <= alone.expected * (1 + 1e-5)


class Tied(Module):
    def __init__(self):
        super().__init__()
        self.twin = torch.nn.Linear(12, 64)
        self.twin.weight = self.network[0].weight


class Lazy(Module):
    def __init__(self):
        super().__init__()
        self.network[0] = torch.nn.LazyLinear(64)


class Compiled(Module):
    def __init__(self):
        super().__init__()
        self.network = torch.compile(self.network, backend="eager")


@pytest.mark.parametrize(
    ("module", "plugin"),
    [(Tied, None), (Lazy, None), (Compiled, None), (Module, AsyncCheckpointIO)],
)
def test_each_way_of_saving_ends_on_the_announced_weights(module, plugin):
    callback = StopwatchCallback()
    plugins = plugin and [plugin()]
    trainer = make_trainer(callback, max_epochs=12, plugins=plugins, num_sanity_val_steps=0)
    assert fit(trainer, module()) == callback.best.value == min(series("val_loss").values())
    assert callback.best.step < 48


def test_a_save_that_fails_does_not_end_the_training(capsys):
    class FullDisk(TorchCheckpointIO):
        def save_checkpoint(self, *_, **__):
            raise OSError("no space left")

    callback = StopwatchCallback()
    fit(make_trainer(callback, max_epochs=2, plugins=[FullDisk()], enable_checkpointing=False))
    assert (callback.best, len(series("val_loss"))) == (None, 2)
    assert "no space left" in capsys.readouterr().err


def test_what_the_module_logs_at_the_epochs_end_is_logged_once_ties_too():
    class ScoresLate(Module):
        def validation_step(self, batch):
            pass

        def on_train_epoch_end(self):
            self.log("val_loss", val_loss(self.network))
            if self.current_epoch % 2:
                self.log("val_acc", 0.5)

    callback = StopwatchCallback()
    final_loss = fit(make_trainer(callback, max_epochs=12), ScoresLate())
    assert [row["epoch"] for row in rows() if "val_loss" in row] == list(range(12))
    assert [row["epoch"] for row in rows() if "val_acc" in row] == list(range(1, 12, 2))
    assert final_loss == callback.best.value == min(series("val_loss").values())


class Scored(Module):
    def __init__(self):
        super().__init__()
        self.fit_score = torchmetrics.R2Score()

    def validation_step(self, batch):
        super().validation_step(batch)
        self.fit_score(self.network(batch[0]), batch[1])
        self.log("val_error", self.fit_score)
        self.log("val_zeta", float(self.current_epoch == 1))


@pytest.mark.parametrize(
    ("monitor", "mode", "metric"),
    [("val_zeta", "max", "val_zeta"), ("epoch_loss", "min", None), ("step", "max", None)],
)
def test_a_checkpoint_that_monitors_validation_names_the_metric(monitor, mode, metric):
    callback = StopwatchCallback()
    fit(make_trainer(callback, ModelCheckpoint(monitor=monitor, mode=mode), max_epochs=3), Scored())
    assert callback.best.epoch == (1 if metric else 2)
    assert declared()[0].get("metric") == metric
    assert declared()[0]["modes"]["val_error"] == "max"


def test_calls_in_a_loop_are_one_run_that_trains_as_it_would_alone():
    def loop(*callbacks):
        module, losses = Module(), []
        for _ in range(8):
            losses.append(fit(make_trainer(*callbacks, max_epochs=1), module).expected)
        return losses

    alone, callback = loop(), StopwatchCallback()
    assert loop(callback)[-1] == pytest.approx(min(alone), rel=1e-5) != alone[-2]
    assert series("val_loss", by="epoch") == pytest.approx(dict(enumerate(alone)), rel=1e-5)
    assert len(declared()) == 1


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
    assert declared()[0]["resume"] is True


def test_a_resume_takes_neither_the_weights_nor_the_counter_of_another_fit_in_its_log():
    checkpoints = ModelCheckpoint("checkpoints", save_last=True)
    first = fit(make_trainer(StopwatchCallback(mode="max"), checkpoints, max_epochs=2))
    fit(make_trainer(StopwatchCallback(mode="max"), max_steps=1, val_check_interval=1))
    trainer = make_trainer(StopwatchCallback(mode="max"), max_epochs=3)
    assert fit(trainer, ckpt_path=checkpoints.last_model_path) == first.expected
    assert declared()[-1]["resume"] is False


def test_a_checkpoint_of_version_1_is_resumed_with_its_best_weights():
    trainer = make_trainer(max_epochs=4)
    best_loss = fit(trainer).expected
    trainer.save_checkpoint(best := Path("old/epoch-3-step-16-sw0123abcd.ckpt").absolute())
    trainer = make_trainer(max_epochs=20)
    fit(trainer)
    trainer.save_checkpoint("last.ckpt")
    checkpoint = torch.load("last.ckpt")
    held = {"epoch": 3, "step": 16, "values": {"val_loss": 0.1}, "snapshot": str(best)}
    checkpoint["callbacks"]["StopwatchCallback"] = {"history": [held]}
    torch.save(checkpoint, "last.ckpt")
    assert fit(make_trainer(StopwatchCallback(), max_epochs=21), ckpt_path="last.ckpt") == best_loss
