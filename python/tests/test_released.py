"""What version 0.1.0 stored still opens."""

import shutil
from pathlib import Path

import pytest

from monitor import declared, run, verdicts
from plain_job import Job
from stopwatch_tui import Stopwatch

RELEASED = Path(__file__).parents[2] / "tests/data/0.1.0"


@pytest.fixture(autouse=True)
def released(fresh_folder):
    shutil.copytree(RELEASED, ".", dirs_exist_ok=True)


def test_its_log_and_weights_are_carried_on_in_place():
    log = Path("killed/metrics.jsonl")
    assert Job(log, resume_at=7).train(val_loss=[0.58]).finish() == 5
    assert [(fit["evaluations"], fit["best"]["epoch"]) for fit in verdicts(log)] == [(8, 5)]


def test_its_folder_hands_on_the_counter_and_the_weights_under_run():
    code = """
import plain_job, time
job = plain_job.Job(resume_at=7).train(val_loss=[0.58])
while not job.watch.should_stop():
    time.sleep(0.02)
assert job.finish() == 5
"""
    log, _ = run(["--resume", "killed"], "-c", code)
    assert verdicts(log)[0]["stop"]["epoch"] == 8


def test_its_stop_file_is_understood():
    watch = Stopwatch()
    shutil.copy("stopped/metrics.jsonl.stop", watch.stop_file)
    assert watch.should_stop()
    assert (watch.stop.reason, watch.stop.best.epoch) == ("patience", 5)


def test_a_new_log_states_its_version():
    Stopwatch()
    assert declared()[0]["version"] == 2
