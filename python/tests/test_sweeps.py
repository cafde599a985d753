"""Real sweeps under `--prune`: each finds the full sweep's winner, for much less."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import optuna
import pytest

import sweep_job
from monitor import LOG, assert_pruned_well, guard
from stopwatch_tui import Stopwatch
from stopwatch_tui.optuna import StopwatchPruner
from sweep_job import EPOCHS, GRID, objective, train, winner


def run_in_folder(script):
    """Returns the logs."""
    command = [os.environ["STOPWATCH_BIN"], "run", "--log", "runs/", "--prune", "--"]
    subprocess.run([*command, "sh", "-c", script], stdin=subprocess.DEVNULL, check=True)
    return list(Path("runs").glob("*/metrics.jsonl"))


def test_scripts_started_by_xargs():
    Path("grid").write_text("".join("{rate} {decay}\n".format(**params) for params in GRID))
    logs = run_in_folder(f"xargs -P 4 -L 1 '{sys.executable}' '{sweep_job.__file__}' < grid")
    assert len(logs) == len(GRID)
    assert_pruned_well(logs)


def test_the_trials_of_a_hand_written_loop():
    with guard("--prune"), Stopwatch(total_epochs=EPOCHS) as watch, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: train(watch.trial(n, GRID[n]), GRID[n]), range(len(GRID))))
    assert_pruned_well([LOG])


def test_an_optuna_study_in_threads():
    study = optuna.create_study(pruner=StopwatchPruner(total_steps=EPOCHS))
    with guard("--prune"):
        study.optimize(objective, n_trials=len(GRID), n_jobs=4)
    assert (study.best_params, study.best_value) == winner()
    assert len(study.trials) == len(GRID)
    assert_pruned_well([LOG], "val_objective")


@pytest.mark.parametrize("log", [None, "runs/shared/metrics.jsonl"])
def test_an_optuna_study_in_processes(log):
    study = optuna.create_study(study_name="ridge", storage="sqlite:///study.db")
    Path("worker.py").write_text(f"""
import optuna
from stopwatch_tui.optuna import StopwatchPruner
from sweep_job import objective
pruner = StopwatchPruner({log!r}, total_steps={EPOCHS})
study = optuna.load_study(study_name="ridge", storage="sqlite:///study.db", pruner=pruner)
study.optimize(objective, n_trials={len(GRID) // 3})
""")
    logs = run_in_folder(f"seq 3 | xargs -P 3 -L 1 '{sys.executable}' worker.py")
    assert len(logs) == (1 if log else 3)
    assert (study.best_params, study.best_value) == winner()
    assert_pruned_well(logs, "val_objective")
