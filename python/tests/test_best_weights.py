import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from monitor import STOP_FILE, declared, guard, rows, write_stop
from plain_job import FOLDER, Job, on_disk
from stopwatch_tui import BestWeights, Stopwatch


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


@pytest.mark.parametrize(("min_delta", "kept"), [(0, 5), (0.05, 5), (0.2, 2)])
def test_an_evaluation_past_the_stop_is_kept_if_the_rule_would_call_it_better(min_delta, kept):
    job = Job().train(val_loss=[0.9, 0.5, 0.6, 0.7, 0.4])
    write_stop("val_loss", epoch=2, min_delta=min_delta)
    assert job.finish() == kept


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
    write_stop("val_loss", epoch=5, min_delta=1)
    assert job.finish() == 20
    assert "the weights of epoch 5 are not held" in capsys.readouterr().err


def test_a_warm_up_is_left_out_when_asked_and_reported_when_not(capsys):
    for options, kept in [({"start_from": 2}, 4), ({}, 1)]:
        job = Job(**options).train(val_loss=[0.1, 0.2, 0.9, 0.5, 0.6])
        write_stop("val_loss", epoch=4)
        assert job.finish() == kept
        assert ("see start_from" in capsys.readouterr().err) == (kept == 1)


def test_a_new_fit_leaves_the_last_ones_weights_and_says_what_they_hold(capsys):
    Job().train(val_loss=[0.9, 0.1]).finish()
    assert Job().train(val_loss=[0.9, 0.8, 0.7, 0.8]).finish() == 3
    assert on_disk() == [2, 3]
    assert "earlier fits hold 100 bytes" in capsys.readouterr().err


def test_the_users_files_stay_even_beside_weights_that_go():
    job = Job(spare_bytes=0).train(val_loss=[0.9])
    (first,) = FOLDER.glob("*/epoch-1/weights")
    first.with_suffix(".onnx").touch()
    job.train(val_loss=[0.5]).finish()
    assert [path.name for path in first.parent.iterdir()] == ["weights.onnx"]


def test_what_save_writes_beside_its_path_is_kept_and_deleted_with_it():
    class SideFile(Job):
        def save(self, path):
            super().save(path.with_suffix(".data"))
            path.write_text(str(path.with_suffix(".data")))

        def load(self, path):
            super().load(Path(path.read_text()))

    assert SideFile().train(val_loss=[0.9, 0.5, 0.6]).finish() == 2
    assert [path.parent.name for path in FOLDER.glob("*/*/*")] == ["epoch-2", "epoch-2"]


def test_a_save_in_the_background_is_waited_for():
    class Background(Job):
        def save(self, path):
            return ThreadPoolExecutor(1).submit(super().save, path)

    assert Background().train(val_loss=[0.9, 0.5, 0.6]).finish() == 2


def test_a_save_that_writes_nothing_displaces_nothing(capsys):
    class Lazy(Job):
        def save(self, path):
            if self.weights == 1:
                super().save(path)

    job = Lazy(spare_bytes=0).train(val_loss=[0.9, 0.5])
    assert (job.finish(), job.point.value) == (1, 0.9)
    assert "nothing had been written" in capsys.readouterr().err


def test_what_finish_returned_outlasts_further_training():
    job = Job(spare_bytes=0).train(val_loss=[0.9, 0.5])
    job.finish()
    assert job.train(val_loss=[0.4, 0.3]).finish() == 4
    assert on_disk() == [2, 4]


def test_a_load_that_fails_deletes_nothing():
    class Unloadable(Job):
        def load(self, path):
            raise MemoryError

    with pytest.raises(MemoryError):
        Unloadable().train(val_loss=[0.9, 0.5]).finish()
    assert on_disk() == [1, 2]


def test_worse_weights_are_saved_again_once_the_best_are_gone():
    job = Job().train(val_loss=[0.1])
    shutil.rmtree(FOLDER)
    assert job.train(val_loss=[0.5, 0.6]).finish() == 2


def test_a_second_value_at_one_position_is_of_other_weights():
    job = Job()
    for job.weights, loss in enumerate([math.nan, 0.5, math.nan, 0.6]):
        job.best.log(epoch=1, val_loss=loss)
    assert (job.finish(), job.point.value) == (1, 0.5)


def test_a_disk_that_is_nearly_full_is_reported_and_spared(monkeypatch, capsys):
    job = Job().train(val_loss=[0.9, 0.8, 0.7])
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=150))
    job.train(val_loss=[0.6, 0.5])
    assert on_disk() == [5]
    assert capsys.readouterr().err.count("the disk is nearly full") == 1


def test_a_fit_that_keeps_nothing_leaves_nothing():
    assert Job().train(lr=[0.1, 0.2]).finish() == 2
    assert list(FOLDER.iterdir()) == []


def test_the_metric_in_the_code_is_declared_and_a_guess_is_not():
    Job().train(val_loss=[0.5])
    Job(metric="reward", mode="max")
    assert [(fit.get("metric"), fit.get("mode")) for fit in declared()] == [
        (None, None),
        ("reward", "max"),
    ]


def test_what_the_stopwatch_declares_chooses_the_weights_and_is_not_overwritten():
    job = Job()
    job.watch.declare(metric="reward", mode="max")
    BestWeights(job.watch, print, print, metric="val_loss")
    assert job.train(val_loss=[0.1, 0.2, 0.3], reward=[1, 3, 2]).finish() == 2
    assert declared()[0]["metric"] == "reward"


def test_each_bag_has_weights_of_its_own():
    watch, loaded = Stopwatch(), []
    folds = [BestWeights(watch.bag(fold), Path.touch, loaded.append) for fold in range(2)]
    for fold in folds:
        fold.log(epoch=1, val_loss=0.5)
    for fold in folds:
        fold.finish()
    assert [path.parents[2].name for path in loaded] == ["run.jsonl.best.0", "run.jsonl.best.1"]


def test_a_failed_save_leaves_no_half_file_and_is_reported(capsys):
    class FullDisk(Job):
        def save(self, path):
            super().save(path)
            if self.weights == 2:
                raise OSError("no space left")

    job = FullDisk().train(val_loss=[0.9, 0.5, 0.6, 0.7])
    assert on_disk() == [1, 3]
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
