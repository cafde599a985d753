from pathlib import Path

import pytest
from transformers import BertForSequenceClassification, TrainerCallback

from monitor import best_at_stop, guard, rows, series, write_stop
from stopwatch_tui.transformers import StopwatchCallback
from transformers_job import VALIDATION, make_texts, make_trainer, val_loss


def train(trainer, log=None, **arguments):
    """Returns the point that was kept, and the validation loss of the final weights."""
    callback = StopwatchCallback(trainer, log)
    trainer.add_callback(callback)
    trainer.train(**arguments)
    return callback.best, pytest.approx(val_loss(trainer.model), rel=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {"save_strategy": "no"},
        {"eval_strategy": "steps", "eval_steps": 3, "save_steps": 2, "save_total_limit": 1},
        {"save_strategy": "epoch", "load_best_model_at_end": True, "save_total_limit": 1},
    ],
    ids=["no checkpoints", "rotated checkpoints", "its own best"],
)
def test_stops_early_on_the_best_weights(settings):
    with guard("--patience", "3"):
        best, final_loss = train(make_trainer(**settings))
    assert (best.step, final_loss) == best_at_stop("eval_loss", patience=3)
    assert val_loss(BertForSequenceClassification.from_pretrained(best.checkpoint)) == final_loss


def test_a_stop_saves_a_checkpoint_to_resume_from():
    class Stopper(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            if state.global_step == 10:
                write_stop("eval_loss", epoch=1, step=4)

    trainer = make_trainer()
    trainer.add_callback(Stopper())
    _, final_loss = train(trainer)
    assert Path("output/checkpoint-10/optimizer.pt").exists()
    assert list(series("eval_loss")) == [4, 8]
    assert final_loss == series("eval_loss")[4]


def test_the_summary_and_later_evaluations_are_not_logged():
    trainer = make_trainer(num_train_epochs=2)
    train(trainer)
    trainer.evaluate()
    assert [row["step"] for row in rows() if "eval_loss" in row] == [4, 8]
    assert list(series("loss")) == [2, 4, 6, 8]
    assert not series("train_loss")


def test_metric_for_best_model_chooses_the_weights():
    scores = iter([0.1, 0.9, 0.3])
    trainer = make_trainer(
        compute_metrics=lambda _: {"zeta": next(scores)},
        metric_for_best_model="zeta",
        num_train_epochs=3,
    )
    assert train(trainer)[1] == series("eval_loss")[8]


def test_several_evaluation_sets_share_the_saved_weights(monkeypatch):
    monkeypatch.setenv("STOPWATCH_METRIC", "eval_b_loss")
    sets = {"a": make_texts(16, seed=2), "b": VALIDATION}
    _, final_loss = train(make_trainer(eval_dataset=sets, num_train_epochs=12))
    saved_steps = [row["step"] for row in rows() if row.get("event") == "checkpoint"]
    assert len(saved_steps) == len(set(saved_steps))
    assert final_loss == min(series("eval_b_loss").values())


def test_a_resume_into_a_new_log_ends_on_the_best_weights_from_before():
    train(make_trainer(num_train_epochs=20), log="first.jsonl")
    _, final_loss = train(make_trainer(num_train_epochs=23), resume_from_checkpoint=True)
    assert final_loss == min(series("eval_loss", log="first.jsonl").values())
    assert list(series("eval_loss")) == [84, 88, 92]
