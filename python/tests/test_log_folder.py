"""Which log a fit takes under `run --log FOLDER`."""

import json
import socket
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from monitor import declared, events, run_job, series, start_job
from stopwatch_tui import Stopwatch

FOLDER = Path("sweep/today")
KILLED = "import os; Job().train(val_loss=[0.5, 0.6]); os._exit(9)"
RESUMES = "job = Job(resume_at=2).train(val_loss=[0.7]); raise SystemExit(job.finish())"
WAITS = "job = Job(); print(job.watch.path, flush=True); input()"


@pytest.fixture(autouse=True)
def exported(fresh_folder, monkeypatch):
    monkeypatch.setenv("STOPWATCH_LOG_DIR", str(FOLDER.absolute()))
    monkeypatch.setenv("STOPWATCH_LOG", "unused.jsonl")
    monkeypatch.setenv("STOPWATCH_STOP_FILE", "unused.stop")
    monkeypatch.setattr(sys, "argv", ["job.py"])


def logs():
    return sorted(FOLDER.glob("*/metrics.jsonl"))


def side_by_side(count, code=WAITS):
    """The logs of jobs that are all alive at once, and are then killed."""
    with ExitStack() as stack:
        jobs = [stack.enter_context(start_job(code)) for _ in range(count)]
        for job in jobs:
            stack.callback(job.kill)
        return sorted(Path(job.stdout.readline().strip()).parent.name for job in jobs)


def test_each_fit_has_a_log_and_a_stop_of_its_own():
    first, second = Stopwatch(), Stopwatch()
    (FOLDER / "job-1/metrics.jsonl.stop").touch()
    Path("unused.stop").touch()
    assert (first.should_stop(), second.should_stop()) == (True, False)
    assert [events(log) for log in logs()] == [["start", "stopped"], ["start"]]


def test_a_log_that_the_code_names_is_kept_and_pointed_out_if_unguarded(capsys):
    assert Stopwatch(FOLDER / "a.jsonl").stop_file == FOLDER.absolute() / "a.jsonl.stop"
    assert capsys.readouterr().err == ""
    assert Stopwatch("b.jsonl").path == Path("b.jsonl").absolute()
    assert "`run` watches" in capsys.readouterr().err


def test_a_folder_that_cannot_be_made_ends_no_training(capsys):
    Path("sweep").touch()
    assert not Stopwatch().should_stop()
    assert "cannot log" in capsys.readouterr().err


def test_jobs_side_by_side_never_share_a_log_and_one_alone_takes_over_a_dead_one():
    assert run_job("Job(); 1 / 0") == 1
    assert side_by_side(6) == [f"job-{n}" for n in range(1, 7)]


def test_a_restart_goes_back_to_its_log_and_best_weights():
    for rate in ("1", "2"):
        assert run_job(KILLED, "--rate", rate) == 9
    assert run_job(RESUMES, "--rate", "2", "--resume") == 1
    assert [len(series("val_loss", "epoch", log)) for log in logs()] == [2, 3]
    assert declared(logs()[1])[-1]["resume"]


@pytest.mark.parametrize(
    "earlier", ["Stopwatch().end()", "Stopwatch(params={'rate': 1})", "Stopwatch(); Stopwatch()"]
)
def test_a_finished_log_another_jobs_and_one_of_several_are_left_alone(earlier):
    assert run_job(earlier) == 0
    before = logs()
    assert Stopwatch().path.relative_to(Path.cwd()) not in before


@pytest.mark.parametrize(("quiet_seconds", "taken"), [(5, "job-2"), (300, "job-1")])
def test_another_hosts_log_is_taken_only_once_it_is_quiet(monkeypatch, quiet_seconds, taken):
    assert run_job(KILLED) == 9
    later = time.time() + quiet_seconds
    monkeypatch.setattr(socket, "gethostname", lambda: "another")
    monkeypatch.setattr(time, "time", lambda: later)
    assert Stopwatch().path.parent.name == taken


def test_a_rank_without_a_process_group_finds_rank_0s_stop():
    def rank(number, port):
        code = "watch = Stopwatch(); print(watch.stop_file, flush=True); input()\n"
        code += "raise SystemExit(watch.should_stop())"
        return start_job(code, WORLD_SIZE="2", RANK=str(number), MASTER_PORT=str(port))

    with ExitStack() as stack:
        jobs, stop_files = [], []
        for number, port in [(1, 1), (1, 2), (0, 1), (0, 2)]:
            jobs.append(stack.enter_context(rank(number, port)))
            stop_files.append(Path(jobs[-1].stdout.readline().strip()))
        stop_files[3].write_text(json.dumps({}))
        for job in jobs:
            job.communicate("\n")
    assert [job.returncode for job in jobs] == [0, 1, 0, 1]
    assert len(logs()) == 2


def test_a_spawned_worker_that_imports_the_script_logs_where_its_parent_does():
    code = """
import multiprocessing
watch = Stopwatch()
def train():
    watch.log(step=1, loss=0.5)
if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=train).start()
"""
    assert run_job(code) == 0
    assert [series("loss", log=log) for log in logs()] == [{1: 0.5}]
    assert list(FOLDER.iterdir()) == [FOLDER / "job-1"]
