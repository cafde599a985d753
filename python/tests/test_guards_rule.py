"""The weights follow the rule of a live guard, as it is at the time."""

import os
import subprocess
from pathlib import Path

import pytest

from monitor import LOG, guard
from paced_job import wait_until
from plain_job import Job
from stopwatch_tui import _throttle

CURVES = {"val_loss": [1.0, 0.6, 0.7, 0.8], "val_acc": [0.5, 0.7, 0.9, 0.8]}
PATIENT = ("--patience", "99")


@pytest.fixture
def no_throttle(monkeypatch):
    monkeypatch.setattr(_throttle, "SECONDS", 0)


def change(*flags, log=LOG):
    subprocess.run([os.environ["STOPWATCH_BIN"], "set", log, *flags], check=True)


@pytest.mark.parametrize(
    ("flags", "options", "epoch"),
    [
        ([], {}, 2),
        (["--metric", "val_acc"], {}, 3),
        (["--metric", "val_acc", "--mode", "min"], {}, 1),
        (["--mode", "max"], {}, 1),
        (["--start-from", "2"], {}, 3),
        (["--start-from", "2"], {"start_from": 3}, 4),
        (["--metric", "val_acc"], {"metric": "val_loss"}, 2),
        (["--metric", "val_f1"], {}, 2),
    ],
)
def test_the_guards_flags_beat_what_is_inferred_and_not_the_code(flags, options, epoch):
    with guard(*PATIENT, *flags):
        assert Job(**options).train(**CURVES).finish() == epoch


def test_the_guard_of_a_folder_is_followed():
    Path("sweep").mkdir()
    with guard(*PATIENT, "--metric", "val_acc", log="sweep"):
        job = Job("sweep/a/b/metrics.jsonl").train(**CURVES)
        # The record of an empty folder moves in a moment after the first file does.
        wait_until(Path("sweep/.stopwatch-guard").exists)
        assert job.finish() == 3


def test_the_rule_outlasts_its_guard(no_throttle):
    with guard(*PATIENT, "--metric", "val_acc"):
        job = Job().train(**CURVES)
    assert job.train(val_loss=[0.1], val_acc=[0.1]).finish() == 3


def test_a_guard_that_comes_late_or_is_changed_at_the_last_still_chooses(capsys):
    job = Job().train(**CURVES)
    with guard(*PATIENT):
        job.train(val_loss=[0.9], val_acc=[0.1])
        change("--metric", "val_acc")
        assert job.finish() == 3
    assert "mid-fit" not in capsys.readouterr().err


def test_a_series_that_was_not_saved_for_counts_from_the_change_and_that_is_said(
    no_throttle, capsys
):
    with guard(*PATIENT):
        job = Job().train(val_loss=[0.5, 0.6], train_gain=[1, 9])
        change("--metric", "train_gain", "--mode", "max")
        assert job.train(val_loss=[0.7, 0.8], train_gain=[5, 3]).finish() == 3
    assert "train_gain (max) was chosen in mid-fit" in capsys.readouterr().err


def test_a_warm_up_that_is_set_in_mid_fit_rules_out_weights_already_saved(no_throttle, capsys):
    with guard(*PATIENT):
        job = Job(spare_bytes=0).train(val_loss=[0.1, 0.5])
        change("--start-from", "1")
        assert job.train(val_loss=[0.7, 0.6, 0.8]).finish() == 4
    assert "the warm-up became 1 in mid-fit" in capsys.readouterr().err


def test_a_warm_up_that_is_withdrawn_has_cost_no_best(no_throttle):
    with guard(*PATIENT):
        job = Job(spare_bytes=0).train(val_loss=[0.1])
        change("--start-from", "1")
        job.train(val_loss=[0.7, 0.6])
        change("--start-from", "0")
        assert job.finish() == 1


def test_a_resume_counts_the_warm_up_on_and_without_a_count_takes_it_for_served():
    with guard(*PATIENT, "--start-from", "3"):
        Job().train(val_loss=[0.1, 0.1])
        assert Job(resume_at=2).train(val_loss=[0.1, 0.5, 0.6]).finish() == 4
        assert Job(resume_at=50).train(val_loss=[0.2, 0.5]).finish() == 51


def test_the_program_is_asked_only_when_the_record_has_changed(no_throttle, monkeypatch):
    asked, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda cmd, **kw: asked.append(cmd[1]) or run(cmd, **kw))
    job = Job().train(**CURVES)
    assert "rule" not in asked
    with guard(*PATIENT):
        job.train(val_loss=[0.9] * 50)
    assert 1 <= asked.count("rule") < 5
