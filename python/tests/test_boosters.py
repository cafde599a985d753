"""XGBoost, LightGBM and CatBoost, held to the same behaviour."""

import math
import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

import stopwatch_tui.catboost
import stopwatch_tui.lightgbm
import stopwatch_tui.xgboost
from monitor import (
    FOR_EVER,
    LOG,
    STOP_FILE,
    best_at_stop,
    declared,
    events,
    guard,
    logged_best,
    read_stop,
    rows,
    series,
    write_stop,
)
from noisy_data import X_TRAIN, X_VAL, Y_TRAIN, Y_VAL, val_mse

BOTH_SETS = [(X_TRAIN, Y_TRAIN), (X_VAL, Y_VAL)]


class XGBoost:
    metric = "val_rmse"
    training_metric = "set0_rmse"

    def fit(self, rounds, each_round=lambda: None, earlier=None, settings=None, **options):
        class Hook(xgboost.callback.TrainingCallback):
            def after_iteration(self, *_):
                each_round()

        callbacks = [Hook(), stopwatch_tui.xgboost.StopwatchCallback(**options)]
        model = xgboost.XGBRegressor(
            n_estimators=rounds, learning_rate=0.2, callbacks=callbacks, **(settings or {})
        )
        return model.fit(X_TRAIN, Y_TRAIN, eval_set=BOTH_SETS, verbose=False, xgb_model=earlier)

    def rounds_in(self, model):
        return model.get_booster().num_boosted_rounds()


class LightGBM:
    metric = "val_rmse"
    training_metric = "training_rmse"

    def fit(self, rounds, each_round=lambda: None, earlier=None, settings=None, **options):
        training = lightgbm.Dataset(X_TRAIN, Y_TRAIN)
        return lightgbm.train(
            {"metric": "rmse", "min_data_in_leaf": 3, "verbose": -1, **(settings or {})},
            training,
            rounds,
            valid_sets=[training, training.create_valid(X_VAL, Y_VAL)],
            init_model=earlier,
            callbacks=[lambda _: each_round(), stopwatch_tui.lightgbm.StopwatchCallback(**options)],
        )

    def rounds_in(self, model):
        return model.current_iteration()


class CatBoost:
    metric = "val_RMSE"
    training_metric = "train_RMSE"

    def fit(self, rounds, each_round=lambda: None, earlier=None, settings=None, **options):
        class Hook:
            def after_iteration(self, _):
                each_round()
                return True

        settings = {"thread_count": 1, "allow_writing_files": False, **(settings or {})}
        model = catboost.CatBoostRegressor(rounds, 0.3, 3, **settings)
        return stopwatch_tui.catboost.fit(
            model,
            X_TRAIN,
            Y_TRAIN,
            eval_set=(X_VAL, Y_VAL),
            init_model=earlier,
            callbacks=[Hook()],
            silent=True,
            **options,
        )

    def rounds_in(self, model):
        return model.tree_count_


@pytest.fixture(params=[XGBoost, LightGBM, CatBoost])
def booster(request):
    return request.param()


def kept(booster, model):
    """The model's rounds, and the validation score of its own predictions."""
    rmse = math.sqrt(val_mse(model.predict(X_VAL)))
    return booster.rounds_in(model), pytest.approx(rmse, rel=1e-5)


def at_round(number, action):
    countdown = iter(range(number - 1, -FOR_EVER, -1))
    return lambda: next(countdown) == 0 and action()


def test_stops_early_on_the_best_round(booster):
    with guard("--patience", "20"):
        model = booster.fit(FOR_EVER)
    assert kept(booster, model) == best_at_stop(booster.metric, patience=20)
    assert series(booster.training_metric).keys() == series(booster.metric).keys()


def test_a_minimum_delta_keeps_the_monitors_best_rather_than_the_optimum(booster):
    with guard("--patience", "20", "--min-delta", "0.2"):
        model = booster.fit(FOR_EVER)
    stop = read_stop()
    assert stop["best"]["step"] < stop["optimum"]["step"]
    assert kept(booster, model) == (stop["best"]["step"], stop["best"]["value"])


def test_rounds_run_past_the_stop_count_if_they_are_better(booster):
    def stop_late():
        write_stop(booster.metric, step=2, value=series(booster.metric)[2])

    model = booster.fit(FOR_EVER, at_round(60, stop_late))
    assert kept(booster, model) == logged_best(booster.metric)
    assert booster.rounds_in(model) > 2


def test_a_bare_touch_keeps_the_best_round(booster):
    model = booster.fit(FOR_EVER, at_round(100, STOP_FILE.touch))
    assert kept(booster, model) == logged_best(booster.metric)
    assert events() == ["start", "stopped", "end"]


def test_a_fit_that_is_never_stopped_keeps_its_own_best_round_in_a_used_log(booster):
    LOG.write_text(f'{{"step": 1, "{booster.metric}": 0}}\n{{"event": "end"}}\n')
    model = booster.fit(100)
    assert kept(booster, model) == logged_best(booster.metric)
    assert booster.rounds_in(model) < 100


def test_a_continued_model_counts_its_earlier_rounds(booster):
    model = booster.fit(100, earlier=booster.fit(2))
    assert list(series(booster.metric)) == list(range(1, 103))
    assert kept(booster, model) == logged_best(booster.metric)


def test_a_metric_named_in_the_code_chooses_the_round(booster):
    model = booster.fit(20, metric=booster.metric, mode="max")
    assert booster.rounds_in(model) == 1


def test_the_start_row_says_what_the_booster_knows(booster):
    booster.fit(3)
    (start,) = declared()
    expected = {"resume": False, "total_steps": 3, "metric": booster.metric, "mode": "min"}
    assert start.items() >= {**expected, "framework": type(booster).__name__.lower()}.items()
    assert start["params"]


def test_the_best_round_needs_no_binary(booster, monkeypatch):
    monkeypatch.setenv("STOPWATCH_BIN", "absent")
    assert kept(booster, booster.fit(60)) == logged_best(booster.metric)


def test_a_model_that_was_cut_off_is_resumed_to_its_best_from_before(booster):
    checkpoint = booster.fit(60, metric=booster.training_metric, mode="min", log="other.jsonl")
    with pytest.raises((MemoryError, catboost.CatBoostError)):
        booster.fit(100, at_round(63, raise_memory_error))
    with LOG.open("a") as log:
        print('{"event":"exit","pid":1,"status":1}', file=log)
    model = booster.fit(10, earlier=checkpoint)
    assert declared()[-1]["resume"] is True
    assert kept(booster, model) == logged_best(booster.metric)
    assert booster.rounds_in(model) < 60


def test_a_guards_warm_up_is_never_the_best_round(booster):
    with guard("--patience", "999", "--start-from", "55"):
        model = booster.fit(60)
    losses = series(booster.metric)
    assert logged_best(booster.metric)[0] <= 55
    assert booster.rounds_in(model) == min(range(56, 61), key=losses.get)


def raise_memory_error():
    raise MemoryError


def test_a_model_that_is_carried_on_round_by_round_is_not_held_at_its_best(booster):
    model = booster.fit(60)
    best = booster.rounds_in(model)
    for _ in range(3):
        model = booster.fit(1, earlier=model)
    assert booster.rounds_in(model) == best + 3


def test_calls_in_a_loop_are_one_run_and_a_stop_ends_them_on_its_best():
    callback, model = stopwatch_tui.xgboost.StopwatchCallback(), None
    data = xgboost.DMatrix(X_TRAIN, Y_TRAIN)
    sets = [(xgboost.DMatrix(X_VAL, Y_VAL), "val")]
    for call in range(30):
        if call == 25:
            step, value = logged_best("val_rmse")
            write_stop("val_rmse", step=step, value=value)
        model = xgboost.train(
            {"eta": 1}, data, 1, evals=sets, xgb_model=model, callbacks=[callback]
        )
    assert callback.stopped
    assert model.num_boosted_rounds() == step < 25
    assert len(declared()) == 1


@pytest.mark.parametrize(
    ("booster", "settings"),
    [(XGBoost(), {"booster": "dart", "rate_drop": 0.1}), (LightGBM(), {"boosting": "dart"})],
)
def test_dart_is_not_cut_back(booster, settings, capsys):
    said = []
    model = booster.fit(
        100, at_round(2, lambda: said.append(capsys.readouterr().err)), None, settings
    )
    assert booster.rounds_in(model) == 100
    assert "cannot be cut back" in said[0]
    assert "best round" not in capsys.readouterr().err


def test_catboost_logs_only_the_rounds_that_it_measures():
    booster = CatBoost()
    model = booster.fit(100, settings={"metric_period": 10})
    assert [row["step"] for row in rows() if "step" in row] == [*range(1, 100, 10), 100]
    assert kept(booster, model) == logged_best(booster.metric)


@pytest.mark.parametrize(
    "settings",
    [
        {"posterior_sampling": True},
        {"monotone_constraints": {0: 1}},
        {"model_shrink_rate": 0.2, "model_shrink_mode": "Decreasing"},
    ],
)
def test_catboost_that_rescales_earlier_rounds_still_scores_its_best(settings):
    booster = CatBoost()
    assert kept(booster, booster.fit(60, settings=settings)) == logged_best(booster.metric)


def test_catboost_resumed_from_a_snapshot_keeps_its_best_from_before():
    booster = CatBoost()
    settings = {"save_snapshot": True, "snapshot_interval": 0, "allow_writing_files": True}
    with pytest.raises(catboost.CatBoostError):
        booster.fit(70, at_round(60, raise_memory_error), settings=settings)
    assert kept(booster, booster.fit(70, settings=settings)) == logged_best(booster.metric)


@pytest.mark.parametrize("names", [("a", "d"), ("München", "Zürich"), (10, 40)])
def test_xgboost_keeps_its_categories(names):
    def frame(x):
        return pd.DataFrame({"x": x[:, 1], "sign": pd.Categorical(np.where(x[:, 0] < 0, *names))})

    def fit(**options):
        model = xgboost.XGBRegressor(enable_categorical=True, tree_method="hist", **options)
        return model.fit(frame(X_TRAIN), Y_TRAIN, eval_set=[(frame(X_VAL), Y_VAL)], verbose=False)

    ours = fit(callbacks=[stopwatch_tui.xgboost.StopwatchCallback()])
    alone = fit(early_stopping_rounds=100)
    assert ours.get_booster().num_boosted_rounds() < 100
    for x in (X_VAL, X_VAL[X_VAL[:, 0] > 0]):
        assert np.array_equal(ours.predict(frame(x)), alone.predict(frame(x)))


@pytest.mark.parametrize(
    "names",
    [("train", "eval"), ("eval", "train"), ("valid", "test"), ("validation_0", "validation_1")],
)
def test_the_round_is_chosen_by_neither_the_training_nor_the_test_set(names):
    data, held_out = xgboost.DMatrix(X_TRAIN, Y_TRAIN), xgboost.DMatrix(X_VAL, Y_VAL)
    other = xgboost.DMatrix(X_TRAIN, Y_TRAIN) if "test" in names else data
    sets = list(zip([other, held_out] if names[0] == "train" else [held_out, other], names))
    callback = stopwatch_tui.xgboost.StopwatchCallback()
    ours = xgboost.train({}, data, 30, evals=sets, callbacks=[callback])
    alone = xgboost.train({}, data, 30, evals=[(held_out, "v")], early_stopping_rounds=30)
    assert ours.best_iteration == alone.best_iteration


def test_an_xgboost_estimator_reports_its_best_and_can_be_pickled():
    model = xgboost.XGBRegressor(callbacks=[stopwatch_tui.xgboost.StopwatchCallback()])
    model.fit(X_TRAIN, Y_TRAIN, eval_set=BOTH_SETS, verbose=False)
    model = pickle.loads(pickle.dumps(model))
    assert (model.best_iteration + 1, model.best_score) == logged_best("val_rmse")


def test_a_fit_without_scores_is_not_cut_to_an_earlier_fits_best():
    XGBoost().fit(20)
    callback = stopwatch_tui.xgboost.StopwatchCallback()
    model = xgboost.train({}, xgboost.DMatrix(X_TRAIN, Y_TRAIN), 30, callbacks=[callback])
    assert model.num_boosted_rounds() == 30


def test_xgboost_cv_is_refused():
    callback = stopwatch_tui.xgboost.StopwatchCallback()
    with pytest.raises(TypeError, match=r"xgboost\.cv"):
        xgboost.cv({}, xgboost.DMatrix(X_TRAIN, Y_TRAIN), callbacks=[callback])


def test_a_lightgbm_estimator_reports_its_best():
    model = lightgbm.LGBMRegressor(min_child_samples=3, verbose=-1)
    callback = stopwatch_tui.lightgbm.StopwatchCallback()
    model.fit(X_TRAIN, Y_TRAIN, eval_set=[(X_VAL, Y_VAL)], callbacks=[callback])
    assert (model.best_iteration_, model.best_score_["valid_0"]["l2"]) == logged_best("val_l2")
