"""The "weights" here are the number of the epoch that made them."""

import math
from pathlib import Path

import pytest

from monitor import STOP_FILE, guard, rows, write_stop
from stopwatch_tui import BestWeights, Stopwatch

FOLDER = Path("run.jsonl.best")


class Job:
    def __init__(self, log=None, resume_at=0, **options):
        self.weights = resume_at
        self.saved = []
        self.watch = Stopwatch(log)
        self.best = BestWeights(self.watch, self.save, self.load, **options)
        if resume_at:
            self.best.resume(epoch=resume_at)

    def save(self, path):
        self.saved.append(self.weights)
        path.write_text(f"{self.weights:100}")

    def load(self, path):
        self.weights = int(path.read_text())

    def train(self, **curves):
        for values in zip(*curves.values()):
            self.weights += 1
            self.best.log(dict(zip(curves, values)), epoch=self.weights, loss=1 / self.weights)
        return self

    def finish(self):
        self.point = self.best.finish()
        return self.weights


def on_disk():
    return sorted(int(path.read_text()) for path in FOLDER.glob("epoch-*"))


def test_a_run_that_ends_by_itself_keeps_its_best_and_only_that():
    job = Job().train(val_loss=[0.9, 0.5, 0.6, 0.5, math.nan, -math.inf])
    assert job.saved == [1, 2]
    assert job.finish() == 2
    assert on_disk() == [2]
    assert (job.point.epoch, job.point.value) == (2, 0.5)
    assert job.point.checkpoint in [row.get("path") for row in rows()]


def test_a_bare_touch_keeps_the_best():
    job = Job().train(val_accuracy=[0.5, 0.9, 0.7])
    STOP_FILE.touch()
    assert job.finish() == 2


def test_a_minimum_delta_keeps_the_monitors_best_rather_than_the_optimum():
    with guard("--patience", "3", "--min-delta", "0.1"):
        job = Job().train(val_loss=[0.9, 0.5, 0.49, 0.48, 0.47])
        while not job.watch.should_stop():
            pass
    assert job.finish() == 2


def test_a_stop_seen_late_keeps_what_the_stop_names():
    job = Job().train(val_loss=[0.9, 0.5, 0.6, 0.7, 0.4])
    write_stop("val_loss", epoch=2)
    assert job.finish() == 2


def test_the_stop_may_name_any_validation_series():
    job = Job().train(val_loss=[0.9, 0.5, 0.6, 0.7], val_f1=[0.1, 0.2, 0.8, 0.7])
    write_stop("val_f1", "max", epoch=3)
    assert job.finish() == 3


@pytest.mark.parametrize(("mode", "best"), [("min", 2), ("max", 3)])
def test_a_series_of_unknown_direction_is_covered_both_ways(mode, best):
    job = Job().train(val_zeta=[5, 1, 9, 4])
    write_stop("val_zeta", mode, epoch=best)
    assert job.finish() == best


def test_an_unknown_direction_is_never_guessed(capsys):
    assert Job().train(val_zeta=[5, 1, 9, 4]).finish() == 4
    assert "keeping the last weights" in capsys.readouterr().err


def test_the_flags_of_run_decide_when_no_stop_does(monkeypatch):
    monkeypatch.setenv("STOPWATCH_METRIC", "reward")
    monkeypatch.setenv("STOPWATCH_MODE", "max")
    assert Job().train(val_loss=[0.1, 0.2, 0.3], reward=[1, 3, 2]).finish() == 2


def test_a_metric_named_in_the_code_outranks_the_stop():
    job = Job(metric="val_f1").train(val_loss=[0.9, 0.5, 0.6, 0.7], val_f1=[0.3, 0.2, 0.8, 0.7])
    write_stop("val_loss", epoch=2)
    assert job.saved == [1, 3]
    assert job.finish() == 3


def test_nested_values_go_by_the_monitors_names():
    assert Job().train(val=[{"loss": 0.9}, {"loss": 0.5}, {"loss": 0.6}]).finish() == 2


def test_disk_use_is_bounded_and_a_dropped_best_is_reported(capsys):
    job = Job(spare_bytes=250).train(val_loss=[1 - epoch / 100 for epoch in range(20)])
    assert on_disk() == [18, 19, 20]
    write_stop("val_loss", epoch=5)
    assert job.finish() == 20
    assert "the weights of epoch 5 are not held" in capsys.readouterr().err


def test_a_warm_up_is_left_out_when_asked_and_reported_when_not(capsys):
    for options, kept in [({"start_from": 2}, 4), ({}, 1)]:
        job = Job(**options).train(val_loss=[0.1, 0.2, 0.9, 0.5, 0.6])
        write_stop("val_loss", epoch=4)
        assert job.finish() == kept
        assert ("see start_from" in capsys.readouterr().err) == (kept == 1)


def test_a_resumed_job_keeps_the_best_from_before_and_drops_the_abandoned_tail():
    Job().train(val_loss=[0.9, 0.5, 0.6, 0.1])
    assert Job(resume_at=3).train(val_loss=[0.7, 0.8]).finish() == 2


def test_a_job_resumed_into_a_new_log_keeps_a_best_that_the_monitor_never_saw(capsys):
    Job("first.jsonl", folder=FOLDER).train(val_loss=[0.9, 0.5, 0.6])
    job = Job(resume_at=3).train(val_loss=[0.7, 0.8])
    write_stop("val_loss", epoch=4)
    assert job.finish() == 2
    assert "the stop names epoch 4, but epoch 2 scored better" in capsys.readouterr().err


def test_a_resume_without_the_earlier_weights_is_reported(capsys):
    assert Job(resume_at=3).train(val_loss=[0.7, 0.8]).finish() == 4
    assert "no earlier weights" in capsys.readouterr().err


def test_a_new_run_replaces_the_old_weights_and_spares_other_files():
    Job().train(val_loss=[0.9, 0.1]).finish()
    (FOLDER / "notes.txt").touch()
    assert Job().train(val_loss=[0.9, 0.8, 0.7, 0.8]).finish() == 3
    assert on_disk() == [3]
    assert (FOLDER / "notes.txt").exists()


def test_each_bag_has_weights_of_its_own():
    watch, loaded = Stopwatch(), []
    folds = [BestWeights(watch.bag(fold), Path.touch, loaded.append) for fold in range(2)]
    for fold in folds:
        fold.log(epoch=1, val_loss=0.5)
    for fold in folds:
        fold.finish()
    assert [path.parent.name for path in loaded] == ["run.jsonl.best.0", "run.jsonl.best.1"]


def test_a_failed_save_leaves_no_half_file_and_is_reported(capsys):
    class FullDisk(Job):
        def save(self, path):
            super().save(path)
            if self.weights == 2:
                raise OSError("no space left")

    job = FullDisk().train(val_loss=[0.9, 0.5, 0.6, 0.7])
    assert not list(FOLDER.glob("partial-*"))
    assert job.finish() == 3
    assert "the weights of epoch 2 are not held" in capsys.readouterr().err


def test_without_the_binary_a_stop_is_still_honoured(monkeypatch):
    monkeypatch.setenv("STOPWATCH_BIN", "absent")
    job = Job().train(val_loss=[0.9, 0.5, 0.6])
    write_stop("val_loss", epoch=2)
    assert job.finish() == 2


def test_restore_false_names_the_file_and_leaves_the_model_alone():
    job = Job(restore=False).train(val_loss=[0.9, 0.5, 0.6])
    assert job.finish() == 3
    assert int(Path(job.point.checkpoint).read_text()) == 2


def test_mistakes_in_the_call_are_refused():
    with pytest.raises(ValueError, match="mode must be"):
        Job(mode="lowest")
    with pytest.raises(TypeError, match="epoch or step"):
        Job().best.log(val_loss=0.5)
