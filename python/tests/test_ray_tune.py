import pickle
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import ray
from ray import tune

from monitor import (
    FOR_EVER,
    LOG,
    STOP_FILE,
    assert_pruned_well,
    declared,
    events,
    guard,
    read_stop,
    rows,
    series,
    trials,
    write_stop,
)
from noisy_data import X_TRAIN, X_VAL, Y_TRAIN, val_mse
from stopwatch_tui.ray_tune import StopwatchStopper
from sweep_job import EPOCHS, GRID, PAUSE_SECONDS, SPACE, curve, winner


@pytest.fixture(scope="module", autouse=True)
def cluster():
    # Ray's API server queries cloud metadata addresses even with usage statistics off.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=10**8)
    yield
    ray.shutdown()


def train(config):
    """Gradient descent on a linear model with more weights than its 16 rows can fix."""

    x, y, weights = X_TRAIN[:16], Y_TRAIN[:16], np.zeros(12)
    for _ in range(config["epochs"]):
        weights -= config["rate"] * x.T @ (x @ weights - y) / len(y)
        with tempfile.TemporaryDirectory() as folder:
            np.save(f"{folder}/weights.npy", weights)
            checkpoint = tune.Checkpoint.from_directory(folder)
            tune.report({"val_loss": val_mse(X_VAL @ weights)}, checkpoint=checkpoint)


def sweep(stopper, epochs, **settings):
    results = tune.Tuner(
        train,
        param_space={"rate": tune.grid_search([0.2, 0.4]), "epochs": epochs},
        run_config=tune.RunConfig(stop=stopper, storage_path=Path.cwd(), verbose=0, **settings),
    ).fit()
    stopper.end()
    assert (len(results), results.num_errors) == (2, 0)
    return results


def val_loss(checkpoint):

    return val_mse(X_VAL @ np.load(f"{checkpoint.path}/weights.npy"))


def test_each_trial_stops_early_and_yields_its_best_checkpoint():
    stopper = StopwatchStopper()
    with guard("--patience", "3"):
        results = sweep(stopper, FOR_EVER)
    for result in results:
        trial = result.metrics["trial_id"]
        best = read_stop(f"{STOP_FILE}.{trial}")["best"]
        losses = series("val_loss", bag=trial)
        assert val_loss(stopper.best_checkpoint(result)) == min(losses.values()) <= best["value"]
        assert max(losses) >= best["step"] + 3
    assert next(row for row in rows() if "step" in row).keys() == {
        "val_loss",
        "step",
        "bag",
        "time",
    }


def test_a_trial_that_ends_by_itself_yields_its_best_checkpoint():
    stopper = StopwatchStopper()
    for result in sweep(stopper, epochs=30):
        losses = series("val_loss", bag=result.metrics["trial_id"])
        assert val_loss(stopper.best_checkpoint(result)) == min(losses.values()) != losses[30]
    assert events() == ["start", "end", "end", "end"]
    assert len([row for row in rows() if "val_loss" in row]) == 60


def test_a_trial_that_reports_nothing_does_not_end_the_sweep():
    stopper = StopwatchStopper()
    with pytest.raises(LookupError, match="no best iteration"):
        stopper.best_checkpoint(sweep(stopper, epochs=0)[0])
    assert events() == ["start", "end", "end", "end"]


@pytest.mark.parametrize(("min_delta", "kept"), [(0, 3), (0.5, 1)])
def test_an_iteration_that_ran_past_the_stop_is_the_best_if_it_beats_the_rule(min_delta, kept):
    stopper = StopwatchStopper()
    results = [{"training_iteration": n, "val_loss": x} for n, x in enumerate([0.5, 0.6, 0.2], 1)]
    for result in results:
        if result is results[-1]:
            write_stop("val_loss", path=f"{STOP_FILE}.a", step=1, value=0.5, min_delta=min_delta)
        stopper("a", result)
    checkpoints = [(result["training_iteration"], result) for result in results]
    trial = SimpleNamespace(metrics={"trial_id": "a"}, best_checkpoints=checkpoints)
    assert stopper.best_checkpoint(trial) == kept


def test_a_best_checkpoint_that_tune_deleted_is_an_error():
    stopper = StopwatchStopper()
    results = sweep(stopper, epochs=30, checkpoint_config=tune.CheckpointConfig(num_to_keep=1))
    with pytest.raises(LookupError, match="num_to_keep"):
        stopper.best_checkpoint(results[0])


def test_a_stop_for_the_whole_run_ends_the_sweep_but_not_its_restoration():
    class Toucher(tune.Callback):
        def on_trial_result(self, *_, **__):
            STOP_FILE.touch()

    stopper = StopwatchStopper()
    sweep(stopper, FOR_EVER, callbacks=[Toucher()])
    assert events()[-2:] == ["stopped", "end"]
    assert not pickle.loads(pickle.dumps(stopper)).stop_all()
    assert [fit["resume"] for fit in declared()] == [False, True]


def test_in_a_guarded_folder_a_restored_sweep_keeps_the_log_that_it_took(monkeypatch):
    monkeypatch.setenv("STOPWATCH_LOG_DIR", "sweeps")
    stopper = StopwatchStopper()
    stopper("a", {"training_iteration": 1, "val_loss": 0.5})
    pickle.loads(pickle.dumps(stopper))("a", {"training_iteration": 2, "val_loss": 0.4})
    (log,) = Path("sweeps").glob("*/metrics.jsonl")
    assert series("val_loss", log=log, bag="a") == {1: 0.5, 2: 0.4}


def test_a_trials_config_is_declared_without_secrets_and_again_when_it_changes():
    stopper = pickle.loads(pickle.dumps(StopwatchStopper(metric="gain", mode="max", total_steps=9)))
    for n, rate in enumerate([0.1, 0.1, 0.2], 1):
        config = {"sgd": {"rate": rate}, "api_key": "hunter2"}
        stopper("a", {"training_iteration": n, "gain": n, "config": config})
    params = [row["params"] for row in rows() if "params" in row]
    assert params == [{"sgd.rate": 0.1}, {"sgd.rate": 0.2}]
    assert trials()["a"].items() >= {"metric": "gain", "mode": "max", "total_steps": 9}.items()
    assert "hunter2" not in LOG.read_text()


def test_under_prune_it_finds_the_full_sweeps_winner_for_much_less():
    def ridge(config):
        for loss in curve(**config, pause=PAUSE_SECONDS):
            tune.report({"val_loss": loss})

    stopper = StopwatchStopper(total_steps=EPOCHS)
    search = tune.search.BasicVariantGenerator(points_to_evaluate=list(GRID))
    with guard("--prune"):
        results = tune.Tuner(
            tune.with_resources(ridge, {"cpu": 0.5}),
            param_space={name: tune.choice(values) for name, values in SPACE.items()},
            tune_config=tune.TuneConfig(
                search_alg=search, num_samples=len(GRID), reuse_actors=True
            ),
            run_config=tune.RunConfig(stop=stopper, storage_path=Path.cwd(), verbose=0),
        ).fit()
    assert results.get_best_result("val_loss", "min", scope="all").config == winner()[0]
    assert_pruned_well([LOG])
