"""A resume under `run`, which gives each launch a new log and names the earlier ones."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from monitor import declared
from plain_job import Job


@pytest.fixture
def launch(monkeypatch):
    """Starts a job as `run` would, with all earlier launches on offer or with the one named."""
    logs = []
    monkeypatch.setattr(sys, "argv", ["job.py"])

    def start(named=None, **options):
        earlier = [Path(named).absolute()] if named else logs
        monkeypatch.setenv("STOPWATCH_EARLIER", os.pathsep.join(map(str, earlier)))
        monkeypatch.setenv("STOPWATCH_RESUME", "1" if named else "")
        logs.append(Path(f"runs/{len(logs)}/metrics.jsonl").absolute())
        monkeypatch.setenv("STOPWATCH_LOG", str(logs[-1]))
        return Job(**options)

    return start


def best(job):
    job.train(val_loss=[0.7]).finish()
    return job.point.value


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_best_is_handed_on_through_resumes_and_no_earlier_run_is_changed(launch):
    launch().train(val_loss=[0.5, 0.6])
    before = files("runs/0")
    launch()
    launch(resume_at=2).train(val_loss=[0.4])
    job = launch(resume_at=2)
    assert best(job) == 0.4
    assert declared(job.watch.path)[0]["resume"]
    assert files("runs/0") == before


def test_a_checkpoints_place_leads_to_the_last_resume_from_it(launch):
    place = launch().train(val_loss=[0.5, 0.6]).best.place
    launch(resume_at=2, place=place).train(val_loss=[0.4])
    assert best(launch(resume_at=2, place=place)) == 0.4


def test_a_run_with_other_params_or_that_never_got_so_far_is_passed_over(launch):
    launch(params={"rate": 1}).train(val_loss=[0.1] * 9)
    launch(params={"rate": 2}).train(val_loss=[0.2] * 2)
    assert best(launch(params={"rate": 2}, resume_at=9)) == 0.7


def test_of_two_runs_none_is_taken_until_one_is_named(launch, capsys):
    for value in (0.1, 0.2):
        launch().train(val_loss=[value, 0.6])
    assert best(launch(resume_at=2)) == 0.7
    assert "run --resume" in capsys.readouterr().err
    assert best(launch("runs/0/metrics.jsonl", resume_at=2, params={"new": 1})) == 0.1


def test_a_named_run_is_taken_whatever_its_params(launch):
    launch(params={"rate": 1}).train(val_loss=[0.1, 0.6])
    assert best(launch("runs/0/metrics.jsonl", resume_at=2, params={"rate": 2})) == 0.1


def test_a_named_run_may_have_a_folder_of_version_1(launch):
    weights = Path("old/metrics.jsonl.best/epoch-1-sw0123abcd").absolute()
    weights.parent.mkdir(parents=True)
    weights.write_text("1")
    index = [{"epoch": 1, "step": None, "values": {"val_loss": 0.5}, "snapshot": str(weights)}]
    weights.with_name(".index").write_text(json.dumps(index))
    assert best(launch("old/metrics.jsonl", resume_at=2)) == 0.5


@pytest.mark.parametrize("flags", [[], ["--log", "sweep/new"]])
def test_the_real_run_hands_on_the_counter_and_the_best(flags):
    code = """
import os, plain_job
if os.path.exists("checkpoint"):
    job = plain_job.Job(resume_at=4).train(val_loss=[0.7])
    while not job.watch.should_stop():
        pass
    os._exit(job.finish())
open("checkpoint", "w")
plain_job.Job().train(val_loss=[1.0, 0.3, 0.5, 0.6])
os._exit(9)
"""
    Path("job.py").write_text(code)
    command = [os.environ["STOPWATCH_BIN"], "run", "-p3", *flags, "--", sys.executable, "job.py"]
    assert [subprocess.run(command, timeout=20).returncode for _ in range(2)] == [9, 2]
