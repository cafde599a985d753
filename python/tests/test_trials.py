"""Trials of a hand-written sweep, and the stops that a sweep brings."""

import pytest

from monitor import STOP_FILE, declared, rows, trials, verdicts, write_stop
from plain_job import Job
from stopwatch_tui import BestWeights, Stopwatch


def test_a_trial_has_the_fits_facts_and_params_of_its_own():
    watch = Stopwatch(metric="gain", mode="max", total_epochs=30, params={"data": "a"})
    watch.trial("short", {"lr": 0.1, "password": "hunter2"}, total_epochs=5).log(epoch=1, gain=1)
    watch.trial("long", {"lr": 0.2}).log(epoch=1, gain=2)
    assert [trial["params"] for trial in trials().values()] == [{"lr": 0.1}, {"lr": 0.2}]
    assert [(run["name"], run["mode"], run["plan"]["epochs"]) for run in verdicts()] == [
        ("short", "max", 5),
        ("long", "max", 30),
    ]


def test_what_a_trial_declares_later_is_its_own():
    watch = Stopwatch()
    watch.trial(0, {"lr": 0.1}).declare(total_steps=9)
    assert (trials()[0]["id"], trials()[0]["total_steps"]) == (watch.id, 9)
    assert "total_steps" not in {**watch.facts, **declared()[0]}


def test_a_trial_is_stopped_and_ends_alone():
    watch = Stopwatch()
    with watch.trial(0, {"lr": 0.1}) as loser:
        write_stop("val_loss", path=f"{STOP_FILE}.0", reason="pruned")
        assert loser.should_stop()
    assert loser.stop.reason == "pruned"
    assert (rows()[-1]["event"], rows()[-1]["bag"]) == ("end", 0)
    assert not watch.trial(1, {"lr": 0.2}).should_stop()


@pytest.mark.parametrize("reason", ["pruned", "auto"])
def test_each_trial_ends_on_its_own_best_weights_whatever_stopped_it(reason):
    job = Job()
    sweep = job.watch
    for name, (losses, best) in enumerate([([0.5, 0.3, 0.4], 2), ([0.6, 0.7, 0.8], 1)]):
        trial = sweep.trial(name, {"lr": name})
        job.weights, job.best = 0, BestWeights(trial, job.save, job.load)
        job.train(val_loss=losses)
        write_stop("val_loss", path=trial.stop_file, reason=reason, epoch=best, value=min(losses))
        assert trial.should_stop()
        assert job.finish() == best
