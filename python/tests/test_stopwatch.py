import json
import math
import os
import pickle
import random
import subprocess
import sys
import time
from collections import UserDict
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
    assert [row.get("id") or row["step"] for row in rows("logs/run.jsonl")] == [watch.id, 2]


def test_a_line_cut_by_a_crash_does_not_spoil_the_next():
    LOG.write_text('{"step": 1, "lo')
    Stopwatch()
    assert LOG.read_text().splitlines()[1].startswith('{"event":"start"')


def test_old_stop_files_are_cleared_and_nothing_else():
    others = {"[a].jsonl.stopped", "a.jsonl.stop.0", "[a].jsonl.stop.md"}
    for name in others:
        Path(name).write_text("mine")
    for name in ("[a].jsonl.stop", "[a].jsonl.stop.0"):
        Path(name).touch()
    write_stop("val_loss", path="[a].jsonl.stop.1")
    assert not Stopwatch("[a].jsonl").should_stop()
    assert {path.name for path in Path().iterdir()} == {"[a].jsonl", *others}


def test_a_file_beside_a_named_stop_file_is_a_stop_only_for_a_bag_of_that_name(monkeypatch):
    monkeypatch.setenv("STOPWATCH_STOP_FILE", "STOP")
    for name in ("STOP", "STOP.py", "STOP.0"):
        Path(name).touch()
    watch = Stopwatch()
    Path("STOP.1").touch()
    assert [watch.bag(name).should_stop() for name in (0, 1)] == [False, True]
    assert sorted(path.name for path in Path().glob("STOP*")) == ["STOP.1", "STOP.py"]


def test_an_old_stop_that_cannot_be_removed_is_obeyed_only_once_touched(capsys):
    STOP_FILE.mkdir()
    os.utime(STOP_FILE, (0, 0))
    watch = Stopwatch()
    assert not watch.should_stop()
    assert "cannot remove an old stop file" in capsys.readouterr().err
    STOP_FILE.touch()
    assert watch.should_stop()


def test_a_spawned_worker_that_imports_the_script_starts_no_fit_but_can_train():
    Path("job.py").write_text(
        """
import json, multiprocessing
from stopwatch_tui import BestWeights, Stopwatch

watch = Stopwatch()
best = BestWeights(watch, print, print)
watch.log(imported=1)

def train(step):
    watch.log(step=step)
    return watch.requested() is not None

if __name__ == "__main__":
    watch.stop_file.write_text(json.dumps({"id": watch.id}))
    with multiprocessing.get_context("spawn").Pool(1) as workers:
        assert workers.map(train, [7]) == [True]
    assert watch.should_stop()
"""
    )
    subprocess.run([sys.executable, "job.py"], check=True)
    assert events() == ["start", "stopped"]
    assert [row.get("imported") or row["step"] for row in rows() if "event" not in row] == [1, 7]
    assert len(list(Path("run.jsonl.best").iterdir())) == 1


def test_what_is_declared_goes_into_start_rows_of_one_id():
    watch = Stopwatch(resume=False, total_epochs=10, params={"lr": 0.1})
    watch.declare(metric="reward", mode="max", total_epochs=10)
    watch.declare(metric="reward")
    first, second = rows()
    assert first.items() >= {"resume": False, "total_epochs": 10, "params": {"lr": 0.1}}.items()
    assert second.keys() == {"event", "id", "metric", "mode", "time"}
    assert second["id"] == first["id"]
    with pytest.raises(TypeError, match="epochs"):
        Stopwatch(epochs=10)


def test_a_param_that_cannot_be_read_costs_only_itself():
    class Config(UserDict):
        def __getitem__(self, name):
            return 1 / self.data[name]

    assert Stopwatch(params=Config(missing=0, rate=2)).facts["params"] == {"rate": 0.5}


def test_params_are_flat_and_hold_no_secrets():
    kept = {
        "max_tokens": 5,
        "num_key_value_heads": 2,
        "tokenizer": "gpt2",
        "data": "https://example.org/set?split=train",
        "layers": [1, 2],
        "dropout": 0.0,
    }
    dropped = {
        "hub_token": "hunter2",
        "apiKey": "hunter2",
        "PASSWORD": 1234,
        "secrets": {"a": "hunter2"},
        "auth": {"header": "hunter2"},
        "db": "postgres://me:hunter2@host/db",
        "mirrors": ["https://hunter2@host"],
        "blob": "https://host/x?sv=1&sig=hunter2",
        "flags": ["--api-key", "hunter2"],
        "db_pass": "hunter2",
        "chat": "https://hooks.slack.com/services/hunter2",
        "headers": ["Authorization: Bearer hunter2"],
        "hub": "hf_" + "hunter2" * 5,
        "model": object(),
        "missing": math.nan,
    }
    Stopwatch(params={**kept, **dropped, "adam": {"lr": np.float32(0.5)}, "out": Path("here")})
    assert rows()[0]["params"] == {**kept, "adam.lr": 0.5, "out": "here"}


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


def test_a_rank_without_a_process_group_obeys_the_stop_that_names_rank_0s_fit(monkeypatch):
    STOP_FILE.write_text(json.dumps({"id": Stopwatch().id}))
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("RANK", "1")
    assert Stopwatch().should_stop()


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


def test_polls_open_the_stops_folder_once_a_second_so_that_nfs_looks_again(monkeypatch):
    clock, opened, real_open = [0.0], [], os.open
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    watch = Stopwatch()
    monkeypatch.setattr(os, "open", lambda *args: opened.append(args[0]) or real_open(*args))
    for clock[0] in (0, 0.5, 0.9, 1.1, 1.2):
        assert not watch.should_stop()
        assert not watch.bag(0).should_stop()
    assert opened == [Path.cwd()] * 2
