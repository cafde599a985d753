"""XGBoost, LightGBM and CatBoost, held to the same behaviour."""

import math
import pickle

import catboost
import lightgbm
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
    events,
    guard,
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

        model = catboost.CatBoostRegressor(
            rounds, 0.3, 3, thread_count=1, allow_writing_files=False, **(settings or {})
        )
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


def logged_best(metric):
    return min(series(metric).items(), key=lambda point: point[1])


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


def test_rounds_run_past_the_stop_do_not_count_even_when_better(booster):
    def stop_late():
        write_stop(booster.metric, step=2, value=series(booster.metric)[2])

    model = booster.fit(FOR_EVER, at_round(60, stop_late))
    assert logged_best(booster.metric)[0] > 2
    assert kept(booster, model) == (2, series(booster.metric)[2])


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


def test_another_fits_stop_does_not_cut_the_model(booster, capsys):
    model = booster.fit(10, at_round(10, lambda: write_stop(booster.metric, step=2, value=99)))
    assert booster.rounds_in(model) == 10
    assert "is not this fit's" in capsys.readouterr().err


def test_without_the_binary_all_rounds_are_kept_and_that_is_said(booster, monkeypatch, capsys):
    monkeypatch.setenv("STOPWATCH_BIN", "absent")
    assert booster.rounds_in(booster.fit(10)) == 10
    assert "keeping all 10 rounds" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("booster", "settings"), [(XGBoost(), {"booster": "dart"}), (LightGBM(), {"boosting": "dart"})]
)
def test_dart_is_not_cut_back(booster, settings, capsys):
    assert booster.rounds_in(booster.fit(100, settings=settings)) == 100
    assert "cannot be cut back" in capsys.readouterr().err


def test_catboost_logs_only_the_rounds_that_it_measures():
    booster = CatBoost()
    model = booster.fit(100, settings={"metric_period": 10})
    assert [row["step"] for row in rows() if "step" in row] == [*range(1, 100, 10), 100]
    assert kept(booster, model) == logged_best(booster.metric)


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
    model.fit(X_TRAIN, Y_TRAIN, eval_X=X_VAL, eval_y=Y_VAL, callbacks=[callback])
    assert (model.best_iteration_, model.best_score_["valid_0"]["l2"]) == logged_best("val_l2")
