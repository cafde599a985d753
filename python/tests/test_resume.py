"""Which earlier weights a resumed plain loop carries on with."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from monitor import LOG, declared, rows, start_job, write_stop
from plain_job import FOLDER, Job

LATER = [0.7, 0.8]


def resumed_best(at, **options):
    job = Job(resume_at=at, **options).train(val_loss=LATER)
    job.finish()
    return job.point.value


@pytest.fixture(autouse=True)
def one_script(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["job.py"])


def test_the_best_so_far_stays_even_if_it_came_after_the_checkpoint():
    Job(spare_bytes=0).train(val_loss=[0.9, 0.5, 0.6, 0.1])
    assert Job(resume_at=3).train(val_loss=LATER).finish() == 4


def test_a_resume_with_nothing_left_to_train_ends_on_the_best():
    Job().train(val_loss=[0.9, 0.5, 0.6])
    assert Job(resume_at=3).finish() == 2


def test_a_job_resumed_into_a_new_log_keeps_a_best_that_the_monitor_never_saw(capsys):
    Job("first.jsonl", folder=FOLDER).train(val_loss=[0.9, 0.5, 0.6])
    job = Job(resume_at=3).train(val_loss=LATER)
    write_stop("val_loss", epoch=4)
    assert job.finish() == 2
    assert "the stop names epoch 4, but epoch 2 scored better" in capsys.readouterr().err


def test_a_resume_without_the_earlier_weights_is_reported(capsys):
    assert resumed_best(3) == 0.7
    assert "no earlier weights" in capsys.readouterr().err


def test_a_resume_from_the_very_start_is_a_new_fit():
    Job().train(val_loss=[0.1, 0.2])
    job = Job()
    job.best.resume(epoch=0)
    job.train(val_loss=LATER).finish()
    assert job.point.value == 0.7


def test_a_warm_up_is_not_served_twice():
    Job(start_from=3).train(val_loss=[0.1, 0.1])
    assert Job(resume_at=2, start_from=3).train(val_loss=[0.1, 0.5, 0.6, 0.7]).finish() == 4


def test_the_earlier_fit_may_be_deleted_once_it_is_resumed_and_took_no_second_copy():
    first = Job().train(val_loss=[0.5, 0.6])
    job = Job(resume_at=2)
    assert len({path.stat().st_ino for path in FOLDER.glob("*/*/weights")}) == 1
    shutil.rmtree(first.best.place)
    assert job.train(val_loss=LATER).finish() == 1


def test_without_hard_links_the_earlier_weights_are_used_and_left_where_they_are(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    first = Job().train(val_loss=[0.5, 0.6])
    assert resumed_best(2) == 0.5
    assert Job(resume_at=2, place=first.best.place).train(val_loss=[0.1]).finish() == 3
    assert Path(first.best.place, "epoch-1/weights").exists()


def test_a_folder_may_be_moved_before_the_resume():
    place = Job().train(val_loss=[0.5, 0.6]).best.place
    FOLDER.rename("moved")
    assert resumed_best(2, place=place, folder="moved") == 0.5


def test_weights_that_were_left_short_are_passed_over():
    Job().train(val_loss=[0.5, 0.4])
    next(FOLDER.glob("*/epoch-2/weights")).write_text("")
    assert resumed_best(2) == 0.5


def test_a_kill_in_mid_save_loses_only_that_save():
    dies = """
import os
class Dies(Job):
    def save(self, path):
        super().save(path)
        if self.weights == 3:
            os._exit(9)
Dies(spare_bytes=0).train(val_loss=[0.9, 0.5, 0.1])
"""
    with start_job(dies) as job:
        assert job.wait() == 9
    assert next(FOLDER.glob("*/epoch-3/INCOMPLETE"))
    assert resumed_best(2) == 0.5


def test_a_fit_that_is_still_running_is_not_the_one_resumed():
    Job().train(val_loss=[0.5, 0.6])
    runs_on = "job = Job().train(val_loss=[0.1, 0.2]); print(flush=True); input()"
    with start_job(runs_on) as other:
        other.stdout.readline()
        assert resumed_best(2) == 0.5
        other.communicate("\n")


def test_of_two_runs_that_were_cut_off_the_later_is_resumed():
    Job().train(val_loss=[0.1, 0.2, 0.3])
    Job().train(val_loss=[0.5, 0.6, 0.7])
    assert resumed_best(3) == 0.5


def test_a_run_that_finished_is_carried_on_from_its_end_and_is_in_doubt_elsewhere(capsys):
    with start_job("Job().train(val_loss=[0.1] * 5)") as abandoned:
        assert abandoned.wait() == 0
    with start_job("Job().train(val_loss=[0.5] * 4).finish()") as finished:
        assert finished.wait() == 0
    assert resumed_best(4) == 0.5
    assert resumed_best(3) == 0.7
    assert "cannot tell which fit" in capsys.readouterr().err


def test_a_run_that_never_got_so_far_is_not_resumed():
    Job().train(val_loss=[0.5] * 9)
    Job().train(val_loss=[0.1, 0.2])
    assert resumed_best(9) == 0.5


def test_jobs_are_told_apart_by_their_arguments_and_params(monkeypatch):
    def start(rate, decay, *more, **options):
        monkeypatch.setattr(sys, "argv", ["train.py", "--rate", rate, *more])
        return Job(params={"decay": decay}, **options)

    for best, settings in [(0.1, ("1", 0)), (0.2, ("2", 0)), (0.3, ("1", 1))]:
        start(*settings).train(val_loss=[best, 0.6])
    for best, settings in [(0.2, ("2", 0)), (0.1, ("1", 0)), (0.3, ("1", 1))]:
        job = start(*settings, "--resume", "last.pt", resume_at=2)
        job.finish()
        assert job.point.value == best


def test_a_fold_that_was_cut_off_before_its_first_evaluation_takes_no_other_folds_weights():
    Job().train(val_loss=[0.3, 0.1, 0.2, 0.3]).finish()
    Job()
    assert resumed_best(1) == 0.7


def test_each_folds_second_phase_carries_on_its_own_first():
    for best in (0.1, 0.2, 0.3):
        Job().train(val_loss=[best, 0.6]).finish()
        assert resumed_best(2) == best


def test_a_second_branch_from_one_checkpoint_takes_nothing_from_the_first():
    Job().train(val_loss=[0.5, 0.6]).finish()
    Job(resume_at=2).train(val_loss=[0.1]).finish()
    assert resumed_best(2) == 0.5


def test_a_doubt_is_said_and_settled_by_the_place(capsys):
    folds = [Job().train(val_loss=[best, 0.6]) for best in (0.1, 0.2)]
    for fold in folds:
        fold.finish()
    assert resumed_best(2) == 0.7
    assert "cannot tell which fit" in capsys.readouterr().err
    assert resumed_best(2, place=folds[0].best.place) == 0.1


@pytest.mark.parametrize("is_moved", [False, True])
def test_a_folder_of_version_1_is_resumed_and_left_whole(is_moved):
    FOLDER.mkdir()
    weights = FOLDER.absolute() / "epoch-2-sw0123abcd"
    weights.write_text("2")
    named = Path("/elsewhere", weights.name) if is_moved else weights
    index = [
        {"epoch": 1, "step": None, "values": {"val_loss": 0.9}, "snapshot": None},
        {"epoch": 2, "step": None, "values": {"val_loss": 0.5}, "snapshot": str(named)},
    ]
    (FOLDER / ".index").write_text(json.dumps(index))
    Job(resume_at=3).train(val_loss=LATER)
    assert Job(resume_at=5).train(val_loss=LATER).finish() == 2
    assert Job(resume_at=7).train(val_loss=[0.1]).finish() == 8
    assert (weights.read_text(), json.loads((FOLDER / ".index").read_text())) == ("2", index)
    Job().train(val_loss=LATER)
    assert resumed_best(20) == 0.7


def test_a_resume_is_declared_before_its_first_evaluation():
    Job().train(val_loss=[0.5, 0.6])
    before = len(rows())
    Job(resume_at=2).train(val_loss=LATER)
    opening = [row.get("resume") or row.get("epoch") for row in rows()[before:]]
    assert opening[:3] == [None, True, 3]


def test_no_resume_is_declared_that_would_take_the_counter_of_another_fit_or_phase():
    first = Job().train(val_loss=[0.5, 0.6])
    Job().train(val_loss=[0.1, 0.2])
    Job(resume_at=2, place=first.best.place).train(val_loss=LATER).finish()
    Job(resume_at=4)
    assert [fit.get("resume") for fit in declared()] == [None] * 4


def test_positions_decide_after_a_fit_that_declared_no_id():
    LOG.write_text('{"event":"start"}\n{"epoch":2,"val_loss":0.5}\n{"event":"end"}\n')
    assert "resume" not in Job(resume_at=2).watch.facts
