import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import t_boost
from t_boost import TBoostRegressor

from monitor import STOP_FILE, declared, events, read_stop, run, series, write_stop
from noisy_data import X_VAL, Y_VAL
from stopwatch_tui.t_boost import fit

EXAMPLE = Path(__file__).parents[2] / "examples" / "t_boost_bags.py"


def make_model():
    return TBoostRegressor(n_bags=2, n_jobs=1, prune=False, validation_fraction=0.3)


@pytest.mark.parametrize(
    ("source", "bags"), [("classes", 3), ("counts", 3), ("groups", 3), ("eval-set", 1)]
)
def test_the_example_stops_each_bag_on_its_best_round(source, bags, monkeypatch):
    if source == "eval-set":
        # Where scripts/test-frameworks puts t-boost 0.9.0.
        monkeypatch.setenv("PYTHONPATH", str(Path(sys.prefix, "old")), prepend=os.pathsep)
    log, output = run(["--rule", "t-boost"], EXAMPLE, source)
    for bag in range(bags):
        stop = read_stop(f"{log}.stop.{bag}")
        kept = int(re.search(rf"bag {bag}: kept (\d+) trees, ended by callback", output)[1])
        assert kept == stop["best"]["step"] or kept > stop["at"]["step"]
        assert series("eval_deviance", log=log, bag=bag)[kept] <= stop["best"]["value"]
    assert not Path(f"{log}.stop").exists()


def test_the_example_is_not_stopped_without_validation_rows(capfd):
    log, output = run(["--rule", "t-boost"], EXAMPLE, "none")
    assert output.count("kept 300 trees, ended by max_trees") == 3
    assert not list(log.parent.glob("*.stop*"))
    assert "no validation" in "".join(capfd.readouterr())


def test_a_bag_that_gained_less_than_the_minimum_delta_ends_on_the_stops_best(capsys):
    def stop_late(info):
        if (info["bag"], info["round"]) == (0, 40):
            write_stop("eval_deviance", path=f"{STOP_FILE}.0", step=2, min_delta=99)

    model = fit(make_model(), X_VAL, Y_VAL, callbacks=stop_late)
    on_time = make_model().fit(
        X_VAL, Y_VAL, callbacks=lambda info: (info["bag"], info["round"]) == (0, 2)
    )
    assert "fitting again" in capsys.readouterr().err
    assert model.n_trees_per_bag_ == on_time.n_trees_per_bag_
    assert model.n_trees_per_bag_[0] == 2
    assert np.array_equal(model.predict(X_VAL), on_time.predict(X_VAL))


def test_a_release_that_cannot_stop_one_bag_alone_is_refused(monkeypatch):
    monkeypatch.setattr(t_boost, "__version__", "0.9.0")
    with pytest.raises(RuntimeError, match="stopping one bag stops all"):
        fit(make_model(), X_VAL, Y_VAL)


def test_a_stop_for_the_whole_run_ends_every_bag():
    model = fit(make_model(), X_VAL, Y_VAL, callbacks=lambda _: STOP_FILE.touch())
    assert model.stopping_reason_per_bag_ == ["callback", "callback"]
    assert events()[-2:] == ["stopped", "end"]
    expected = {"framework": "t-boost", "resume": False, "metric": "eval_deviance", "mode": "min"}
    assert declared()[0].items() >= expected.items()
