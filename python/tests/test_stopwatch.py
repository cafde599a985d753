import json
import math
import os
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from monitor import LOG, STOP_FILE, events, guard, read_stop, rows, write_stop
from stopwatch_tui import Point, Stop, Stopwatch


def test_importing_the_package_imports_no_other():
    code = "import stopwatch_tui"
    # -S leaves site-packages off the path.
    assert subprocess.run([sys.executable, "-S", "-c", code]).returncode == 0


def test_a_row_is_on_disk_as_soon_as_it_is_logged():
    Stopwatch().log({"val/loss": 0.5}, epoch=1)
    assert rows()[-1].items() >= {"val/loss": 0.5, "epoch": 1}.items()


def test_scalars_become_numbers_and_other_objects_null():
    import torch

    Stopwatch().log(
        tensor=torch.tensor(0.25, requires_grad=True) * 2,
        half=torch.tensor([1.5], dtype=torch.bfloat16),
        nested={"score": np.float32(0.5)},
        step=np.int64(7),
        array=np.zeros(3),
        other=object(),
        diverged=math.inf,
    )
    assert LOG.read_text().splitlines()[-1].split(',"time"')[0] == (
        '{"tensor":0.5,"half":1.5,"nested":{"score":0.5},"step":7,'
        '"array":null,"other":null,"diverged":Infinity'
    )


def test_a_failure_to_log_is_said_once_and_logging_recovers(capsys):
    Path("logs").write_text("a file where the folder should be")
    watch = Stopwatch("logs/run.jsonl")
    watch.log(step=1)
    assert not watch.should_stop()
    assert capsys.readouterr().err.count("cannot log") == 1

    Path("logs").unlink()
    watch.log(step=2)
    assert [row["step"] for row in rows("logs/run.jsonl")] == [2]


def test_a_line_cut_by_a_crash_does_not_spoil_the_next():
    LOG.write_text('{"step": 1, "lo')
    Stopwatch()
    assert LOG.read_text().splitlines()[1].startswith('{"event":"start"')


def test_old_stop_files_are_cleared_and_nothing_else():
    for name in ("[a].jsonl.stop", "[a].jsonl.stop.0", "[a].jsonl.stopped", "a.jsonl.stop.0"):
        Path(name).touch()
    assert not Stopwatch("[a].jsonl").should_stop()
    assert {path.name for path in Path().iterdir()} == {
        "[a].jsonl",
        "[a].jsonl.stopped",
        "a.jsonl.stop.0",
    }


@pytest.mark.parametrize("content", [b"", b"STOP", b"\xff\xfe\xfd", b"[1]", b'{"best": 3}'])
def test_any_file_is_a_stop(content):
    watch = Stopwatch()
    STOP_FILE.write_bytes(content)
    assert watch.should_stop()
    assert watch.stop == Stop()


def test_each_fit_has_a_new_id_whatever_the_seed():
    for _ in range(2):
        random.seed(0)
        Stopwatch()
    first, second = rows()
    assert first["id"] != second["id"]
    assert first["pid"] == os.getpid()


@pytest.mark.parametrize("bag", [None, "a"])
def test_a_stop_that_names_a_fit_stops_no_other(bag):
    earlier, fit = Stopwatch(), Stopwatch()
    watch = fit.bag(bag) if bag else fit
    for path in {fit.stop_file, watch.stop_file}:
        path.write_text(json.dumps({"id": earlier.id}))
    assert not watch.should_stop()
    watch.stop_file.write_text(json.dumps({"id": fit.id}))
    assert watch.should_stop()


def test_a_stop_is_acknowledged_once_and_is_final():
    with Stopwatch() as watch:
        write_stop("val_loss", epoch=5, value=0.5)
        assert watch.should_stop()
        STOP_FILE.unlink()
        assert watch.should_stop()
    assert watch.stop.best == Point(epoch=5, value=0.5)
    assert events() == ["start", "stopped", "end"]


def test_a_crash_is_not_logged_as_the_end():
    with pytest.raises(MemoryError), Stopwatch():
        raise MemoryError
    assert events() == ["start"]


def test_the_paths_that_run_exports_are_used(monkeypatch):
    monkeypatch.setenv("STOPWATCH_LOG", "fresh/metrics.jsonl")
    monkeypatch.setenv("STOPWATCH_STOP_FILE", "halt")
    watch = Stopwatch()
    Path("halt").touch()
    assert watch.should_stop()
    assert events("fresh/metrics.jsonl") == ["start", "stopped"]


def test_logging_where_run_does_not_look_is_pointed_out(monkeypatch, capsys):
    monkeypatch.setenv("STOPWATCH_LOG", "fresh/metrics.jsonl")
    Stopwatch("mine.jsonl")
    assert "`run` watches fresh/metrics.jsonl" in capsys.readouterr().err


def test_a_bag_obeys_its_own_stop_and_the_whole_runs():
    watch = Stopwatch()
    first, second = watch.bag("fold 1/2"), watch.bag(0)
    write_stop("val_loss", path="run.jsonl.stop.fold%201%2F2", step=3)
    assert (first.should_stop(), second.should_stop(), watch.should_stop()) == (True, False, False)

    write_stop("val_loss", step=9)
    assert second.should_stop()
    assert (first.stop.best, second.stop.best) == (Point(step=3), None)


def test_other_ranks_neither_write_nor_clear(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    STOP_FILE.touch()
    Stopwatch().log(step=1)
    assert list(Path().iterdir()) == [STOP_FILE]


def test_a_pickled_stopwatch_logs_on():
    pickle.loads(pickle.dumps(Stopwatch())).end()
    assert events() == ["start", "end"]


def test_the_monitor_understands_rows_checkpoints_and_resets():
    with guard("--patience", "2"), Stopwatch() as watch:
        for epoch, value in enumerate([0.9, 0.5, 0.6, 0.7, 0.8], start=1):
            watch.log(epoch=epoch, val_loss=value)
            watch.checkpoint(f"{epoch}.pt", epoch=epoch)
            if epoch == 3:
                watch.reset()
        while not watch.should_stop():
            pass
    assert watch.stop.at.epoch == 5
    assert read_stop()["best"]["checkpoint"] == str(Path("2.pt").absolute())
