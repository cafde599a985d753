"""The row that tells a guard that the trainer's process is over."""

import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest

from monitor import LOG, declared, exits, rows, run_job, start_job


@pytest.mark.parametrize(
    ("last_line", "told"),
    [
        ("", {}),
        ("raise SystemExit(3)", {}),
        ("with Stopwatch(): raise SystemExit(3)", {"status": 3}),
        ("with Stopwatch(): raise SystemExit('a secret')", {"status": 1}),
        ("with Stopwatch(): raise SystemExit", {}),
        ("try:\n with Stopwatch(): raise SystemExit(3)\nexcept SystemExit: Stopwatch()", {}),
        ("raise MemoryError('a secret')", {"status": 1, "error": "MemoryError"}),
        ("raise KeyboardInterrupt", {"status": 130, "error": "KeyboardInterrupt"}),
        ("import code; code.InteractiveInterpreter().runsource('1 / 0')", {}),
    ],
)
def test_each_log_is_told_once_how_the_process_ended(last_line, told):
    code = f"Stopwatch().end(); Stopwatch().bag(0); Stopwatch('other.jsonl')\n{last_line}"
    with start_job(code) as job:
        job.wait()
    for log in (LOG, "other.jsonl"):
        (row,) = exits(log)
        assert (
            row == rows(log)[-1] == {"event": "exit", "pid": job.pid, "time": row["time"], **told}
        )


def test_an_error_at_a_prompt_is_not_how_the_process_ended():
    typed = "from stopwatch_tui import Stopwatch\nStopwatch()\n1 / 0\n"
    subprocess.run([sys.executable, "-i"], input=typed, text=True, check=True)
    assert exits()[0].keys() == {"event", "pid", "time"}


def test_a_log_that_was_deleted_is_not_made_again():
    assert run_job("import shutil; Stopwatch('logs/run.jsonl'); shutil.rmtree('logs')") == 0
    assert not Path("logs").exists()


def test_a_forked_child_does_not_speak_for_its_parent():
    assert run_job("import os; Stopwatch(); os.fork() and os.wait()") == 0
    assert [row["pid"] for row in exits()] == [declared()[0]["pid"]]


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_worker_tells_of_its_exit_only_to_the_logs_that_it_started(method):
    code = f"""
import multiprocessing
Stopwatch()
if __name__ == "__main__":
    worker = multiprocessing.get_context("{method}").Process(target=Stopwatch, args=["own.jsonl"])
    worker.start()
    worker.join()
"""
    assert run_job(code) == 0
    pids = [[row["pid"] for row in (*declared(log), *exits(log))] for log in (LOG, "own.jsonl")]
    (parent, _), (child, _) = pids
    assert pids == [[parent, parent], [child, child]]
    assert parent != child


def test_a_worker_that_torchrun_would_restart_names_torchrun():
    assert run_job("Stopwatch(); 1 / 0", TORCHELASTIC_MAX_RESTARTS="2") == 1
    assert (declared()[0]["pid"], exits()) == (os.getpid(), [])


@pytest.mark.parametrize("folder", ["", "sweep"])
def test_under_ddp_spawn_the_script_is_the_job_and_not_each_fits_workers(folder):
    code = """
from lightning_job import Module, make_trainer
from stopwatch_tui.lightning import StopwatchCallback
if __name__ == "__main__":
    make_trainer(StopwatchCallback(), strategy="ddp_spawn", devices=2, max_steps=9).fit(Module())
"""
    with start_job(code, STOPWATCH_LOG_DIR=folder) as job:
        job.communicate()
    assert job.returncode == 0
    (log,) = Path().rglob("*.jsonl")
    assert [row["pid"] for row in (*declared(log), *exits(log))] == [job.pid] * 2
