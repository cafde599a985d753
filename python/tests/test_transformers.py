import copy
from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub.utils import filter_repo_objects
from transformers import BertForSequenceClassification, TrainerCallback

from monitor import LOG, best_at_stop, declared, guard, rows, series, write_stop
from stopwatch_tui.transformers import StopwatchCallback
from transformers_job import TRAINING, VALIDATION, make_texts, make_trainer, val_loss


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
    assert final_loss == best.value <= best_at_stop("eval_loss", patience=3)[1]
    assert val_loss(BertForSequenceClassification.from_pretrained(best.checkpoint)) == final_loss


def test_a_stop_saves_a_checkpoint_to_resume_from():
    class Stopper(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            if state.global_step == 10:
                write_stop("eval_loss", epoch=1, step=4, min_delta=1)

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
    assert declared()[0]["resume"] is True


def test_a_resume_takes_the_best_of_the_fit_that_made_its_checkpoint():
    _, first = train(make_trainer(num_train_epochs=2, learning_rate=0.0))
    _, other = train(make_trainer(num_train_epochs=2, save_strategy="no"))
    assert other.expected < first.expected
    trainer = make_trainer(num_train_epochs=3, learning_rate=0.0)
    assert train(trainer, resume_from_checkpoint=True)[1] == first.expected
    assert declared()[-1]["resume"] is False


def test_the_start_row_says_what_the_trainer_knows_but_its_token():
    train(make_trainer(num_train_epochs=2, hub_token="hunter2"))
    (start,) = declared()
    expected = {"framework": "transformers", "resume": False, "total_epochs": 2, "total_steps": 8}
    assert start.items() >= expected.items()
    assert start["params"]["learning_rate"] == 0.01
    assert "metric" not in start
    assert "hunter2" not in LOG.read_text()


@pytest.mark.parametrize(
    ("name", "greater_is_better", "mode"),
    [("wer", None, "min"), ("accuracy", False, "min"), ("zeta", None, "max")],
)
def test_a_direction_that_was_given_beats_the_name_and_a_default_does_not(
    name, greater_is_better, mode
):
    scores = iter([0.5, 0.9, 0.1])
    trainer = make_trainer(
        compute_metrics=lambda _: {name: next(scores)},
        metric_for_best_model=name,
        greater_is_better=greater_is_better,
        num_train_epochs=3,
    )
    assert train(trainer)[0].value == {"min": 0.1, "max": 0.9}[mode]
    assert (declared()[0]["metric"], declared()[0]["mode"]) == (f"eval_{name}", mode)


def test_the_steps_past_the_last_evaluation_are_evaluated():
    best, final_loss = train(make_trainer(max_steps=5, eval_strategy="steps", eval_steps=2))
    assert list(series("eval_loss")) == [2, 4, 5]
    assert final_loss == best.value


def test_training_rows_with_a_runtime_are_logged_without_it():
    trainer = make_trainer(num_train_epochs=1, include_num_input_tokens_seen=True)
    train(trainer)
    assert list(series("loss")) == [2, 4]
    assert not series("train_runtime")


@pytest.mark.parametrize("prefix", ["train", "eval"])
def test_an_evaluation_of_the_training_set_is_not_taken_for_validation(prefix):
    class OnTrainingSet(TrainerCallback):
        def on_epoch_end(self, args, state, control, **_):
            due = copy.copy(control)
            trainer.evaluate(TRAINING, metric_key_prefix=prefix)
            return due

    trainer = make_trainer(num_train_epochs=12)
    trainer.add_callback(OnTrainingSet())
    best, final_loss = train(trainer)
    assert final_loss == best.value == min(series("eval_loss").values())
    assert len([row for row in rows() if "eval_loss" in row]) == 12
    assert not series("train_runtime")


def test_calls_in_a_loop_are_one_run():
    trainer = make_trainer(num_train_epochs=1)
    trainer.add_callback(callback := StopwatchCallback(trainer))
    for _ in range(3):
        trainer.train()
    assert list(series("eval_loss")) == [4, 8, 12]
    assert val_loss(trainer.model) == pytest.approx(callback.best.value, rel=1e-5)
    assert len(declared()) == 1


def test_push_to_hub_leaves_the_kept_weights_out(monkeypatch):
    uploads = []

    def upload_folder(*_, folder_path, ignore_patterns, **__):
        files = [path.relative_to(folder_path).as_posix() for path in Path(folder_path).rglob("*")]
        uploads.extend(filter_repo_objects(files, ignore_patterns=ignore_patterns))

    monkeypatch.setattr(huggingface_hub.HfApi, "upload_folder", upload_folder)
    monkeypatch.setattr("transformers.trainer.upload_folder", upload_folder, raising=False)
    trainer = make_trainer(num_train_epochs=1)
    best, _ = train(trainer)
    trainer.hub_model_id = "nobody/nothing"
    trainer.push_to_hub()
    assert Path(best.checkpoint).is_relative_to(Path("output").absolute())
    assert [name for name in uploads if name.endswith(".safetensors")] == ["model.safetensors"]
