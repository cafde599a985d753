import math
import os
import pickle
import time
from pathlib import Path

import optuna
import pytest
from optuna.trial import TrialState

from monitor import (
    FOR_EVER,
    LOG,
    STOP_FILE,
    declared,
    guard,
    rows,
    run_job,
    series,
    start_job,
    trials,
    verdicts,
    write_stop,
)
from stopwatch_tui.optuna import StopwatchPruner

WORKER = """
import optuna, sys
from stopwatch_tui.optuna import StopwatchPruner
study = optuna.create_study(
    study_name="s", storage="sqlite:///study.db", load_if_exists=True, pruner=StopwatchPruner()
)
trial = study.ask()
trial.suggest_float("x", 0, 1)
for step, line in enumerate(sys.stdin):
    trial.report(float(line), step)
    print(trial.should_prune(), flush=True)
study.tell(trial, 1)
"""


def make_study(**options):
    return optuna.create_study(pruner=StopwatchPruner(), **options)


def report(trial, values, stop=None):
    """An objective. With `stop`, that is the reason for which the last value is stopped."""
    trial.suggest_float("x", 0, 1)
    for step, value in enumerate(values):
        if stop and step == len(values) - 1:
            write_stop("val_objective", path=f"{STOP_FILE}.{trial.number}", reason=stop)
        trial.report(value, step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return values[-1]


def optimize(study, values, stop=None, n_trials=1):
    study.optimize(lambda trial: report(trial, values, stop), n_trials=n_trials)


def story(log=LOG):
    return [(row["event"], row.get("bag")) for row in rows(log) if "event" in row]


def states(study):
    return [trial.state.name for trial in study.trials]


def leave_old_stop():
    STOP_FILE.touch()
    os.utime(STOP_FILE, (time.time() - 1,) * 2)


def step(worker):
    """Whether its trial should be pruned after one more report."""
    print(0.5, file=worker.stdin, flush=True)
    return {"True\n": True, "False\n": False}[worker.stdout.readline()]


def test_with_no_monitor_every_trial_is_logged_and_runs_to_its_end(monkeypatch):
    monkeypatch.setenv("STOPWATCH_BIN", "missing")
    study = make_study()
    optimize(study, [3, 2, 1], n_trials=2)
    assert states(study) == ["COMPLETE"] * 2
    assert story() == [("start", None), ("start", 0), ("end", 0), ("start", 1), ("end", 1)]
    assert [trial["params"] for trial in trials().values()] == [t.params for t in study.trials]
    assert series("val_objective", bag=1) == {0: 3, 1: 2, 2: 1}


@pytest.mark.parametrize(("direction", "best"), [("minimize", 1), ("maximize", 3)])
def test_the_monitor_goes_by_the_studys_direction(direction, best):
    optimize(make_study(direction=direction), [2, 1, 3])
    (run,) = verdicts()
    assert (run["metric"], run["best"]["value"]) == ("val_objective", best)


@pytest.mark.filterwarnings("ignore:.*experimental")
@pytest.mark.parametrize(("metric", "logged"), [(None, "auc"), ("val_auc", "val_auc")])
def test_the_value_has_the_studys_name_unless_it_is_given_one(metric, logged):
    study = optuna.create_study(pruner=StopwatchPruner("a.jsonl", metric=metric, total_steps=9))
    study.set_metric_names(["auc"])
    optimize(study, [1, 2])
    (run,) = verdicts("a.jsonl")
    assert (run["metric"], run["plan"]["steps"]) == (logged, 9)


def test_late_params_and_reports_are_logged_and_secrets_are_not():
    def objective(trial):
        report(trial, [3])
        trial.suggest_categorical("late", ["yes"])
        trial.suggest_categorical("api_key", ["hunter2"])
        trial.report(2, 5)
        return 2

    study = make_study()
    study.optimize(objective, n_trials=1)
    assert trials()[0]["params"].keys() == {"x", "late"}
    assert series("val_objective", bag=0) == {0: 3, 5: 2}
    assert story()[-1] == ("end", 0)


def test_failed_trials_end_even_if_they_reported_nothing():
    def objective(trial):
        report(trial, [math.nan] if trial.number == 0 else [])
        raise IndexError

    make_study().optimize(objective, n_trials=2, catch=IndexError)
    assert story()[1:] == [("start", 0), ("end", 0), ("start", 1), ("end", 1)]


def test_a_pruned_trial_is_pruned_whatever_it_scored():
    study = make_study()
    optimize(study, [3, 2], stop="pruned")
    optimize(study, [5, 4])
    assert states(study) == ["PRUNED", "COMPLETE"]
    assert story()[1:4] == [("start", 0), ("stopped", 0), ("end", 0)]


@pytest.mark.parametrize("reason", ["patience", "auto", "target", "manual"])
@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_a_winner_that_is_stopped_for_another_reason_is_not_lost(reason, direction, sign):
    study = make_study(direction=direction)
    optimize(study, [sign * 2])
    optimize(study, [math.nan, sign * 1, sign * 5], stop=reason)
    optimize(study, [sign * 1.5, sign * 5], stop=reason)
    assert states(study) == ["COMPLETE", "PRUNED", "COMPLETE", "PRUNED"]
    assert (study.best_value, study.best_params) == (sign, study.trials[1].params)
    assert study.best_trial.user_attrs == {"stopwatch_trial": 1}


def test_under_a_patience_a_grid_is_covered_and_its_winner_found():
    def objective(trial):
        floor = trial.suggest_int("floor", 1, 4)
        for step in range(FOR_EVER):
            trial.report(floor + abs(step - 3) / 10, step)
            if trial.should_prune():
                raise optuna.TrialPruned
            time.sleep(0.02)

    study = make_study(sampler=optuna.samplers.GridSampler({"floor": [4, 3, 2, 1]}, seed=0))
    with guard("--patience", "3"):
        study.optimize(objective, n_trials=4)
    assert sorted(trial["params"]["floor"] for trial in trials().values()) == [1, 2, 3, 4]
    assert (study.best_params, study.best_value) == ({"floor": 1}, 1)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_stop_for_the_whole_job_ends_the_study(n_jobs):
    def objective(trial):
        STOP_FILE.touch()  # Before the first report, when the log has yet to be begun.
        return report(trial, [2, 1])

    study = make_study()
    time.sleep(0.05)  # A file's time may lag the clock by a tick.
    study.optimize(objective, n_trials=50, n_jobs=n_jobs)
    assert 1 <= len(trials()) <= n_jobs + 1
    assert study.best_value == 2


def test_trials_that_are_asked_and_told_take_turns():
    study = make_study()
    first, second = study.ask(), study.ask()
    with pytest.raises(optuna.TrialPruned):
        report(first, [3, 2], stop="pruned")
    report(second, [1])
    study.tell(first, state=TrialState.PRUNED)
    assert not study.pruner.stopped
    STOP_FILE.touch()
    study.tell(second.number, 1)
    assert study.pruner.stopped
    assert story()[-2:] == [("end", 0), ("end", 1)]


def test_a_pickled_study_carries_on_past_the_stop_that_ended_it():
    study = make_study()
    optimize(study, [2, 1], stop="pruned")
    assert b"stopwatch_tui" not in pickle.dumps(study.sampler)
    STOP_FILE.touch()
    time.sleep(0.05)
    study = pickle.loads(pickle.dumps(study))
    optimize(study, [2, 1], n_trials=2)
    assert states(study) == ["PRUNED", "COMPLETE", "COMPLETE"]
    assert story().count(("start", None)) == 1
    assert story()[-1] == ("end", 2)
    assert Path(f"{STOP_FILE}.0").exists()


def test_a_new_study_of_the_same_name_begins_afresh():
    optimize(make_study(study_name="s"), [2, 1], stop="manual")
    leave_old_stop()
    study = make_study(study_name="s")
    optimize(study, [2, 1])
    assert states(study) == ["COMPLETE"]
    assert [fit["resume"] for fit in declared()] == [False, False]


def test_a_process_that_joins_or_leaves_touches_no_others_trial_or_stop():
    with start_job(WORKER) as first:
        assert not step(first)
        write_stop("val_objective", path=f"{STOP_FILE}.0", reason="pruned")
        with start_job(WORKER) as second:
            assert not step(second)
        assert ("end", None) not in story()
        leave_old_stop()
        with start_job(WORKER) as third:
            assert step(third)
        STOP_FILE.unlink()
        assert step(first)
    assert story().count(("start", None)) == 1
    assert story()[-3:] == [("end", 0), ("end", None), ("exit", None)]
    assert [trial["pid"] for trial in trials().values()] == [first.pid, second.pid, third.pid]
    assert [run["name"] for run in verdicts()] == ["0", "1", "2"]


def test_a_resumed_study_carries_on_past_the_stop_that_ended_it():
    with start_job(WORKER) as first:
        assert not step(first)
        STOP_FILE.touch()
        assert step(first)
    assert story()[-3:] == [("stopped", None), ("end", None), ("exit", None)]
    with start_job(WORKER) as second:
        assert not step(second)
    assert story().count(("start", None)) == 1


def test_a_study_whose_process_crashes_has_not_ended():
    with start_job(WORKER) as worker:
        step(worker)
        worker.communicate("not a number\n")
    assert story() == [("start", None), ("start", 0), ("exit", None)]


def test_a_rank_other_than_0_may_hold_the_study():
    code = "import test_optuna as t; t.optimize(t.make_study(), [1])"
    assert run_job(code, WORLD_SIZE="2", RANK="1") == 0
    assert series("val_objective", bag=0) == {0: 1}


def test_a_log_that_cannot_be_written_ends_no_study(capsys):
    Path("file").touch()
    study = optuna.create_study(pruner=StopwatchPruner("file/run.jsonl"))
    optimize(study, [2, 1], n_trials=2)
    assert states(study) == ["COMPLETE"] * 2
    assert "cannot log" in capsys.readouterr().err
