"""With no monitor, each booster must keep the round that its own early stopping keeps."""

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from packaging.version import Version

import stopwatch_tui.catboost
import stopwatch_tui.lightgbm
import stopwatch_tui.xgboost
from monitor import declared

ROUNDS = 25
_random = np.random.default_rng(0)
X = _random.normal(size=(400, 5))
_signal = X[:, 0] - X[:, 1] + _random.normal(size=400)
TARGETS = {
    "real": _signal,
    "positive": np.exp(_signal / 3),
    "binary": (_signal > 0).astype(int),
    "share": 1 / (1 + np.exp(-_signal)),
    "classes": np.digitize(_signal, [-1, 1]),
    "two reals": np.column_stack([_signal, X[:, 2] + _random.normal(size=400)]),
    "two labels": np.column_stack([_signal > 0, X[:, 2] + _random.normal(size=400) > 0]) * 1,
    "interval": np.column_stack([np.exp(_signal / 3), 2 * np.exp(_signal / 3)]),
}
HALVES = slice(200), slice(200, None)
GROUPS = np.repeat(np.arange(40), 10)


def cases(table):
    return [
        pytest.param(*key, metric, id=f"{key[0]}-{metric}")
        for key, metrics in table.items()
        for metric in metrics.split()
    ]


XGBOOST = {
    ("reg:squarederror", "real"): "rmse mae mphe",
    ("reg:gamma", "positive"): "rmsle mape poisson-nloglik gamma-nloglik gamma-deviance",
    ("reg:tweedie", "positive"): "tweedie-nloglik@1.5",
    ("reg:quantileerror", "real"): "quantile",
    ("binary:logistic", "binary"): "logloss error error@0.7 auc aucpr ams@0.15",
    ("multi:softprob", "classes"): "merror mlogloss",
    ("rank:ndcg", "binary"): "ndcg ndcg@3 ndcg@3- map map@3 map- pre pre@3",
    ("survival:cox", "positive"): "cox-nloglik",
    ("survival:aft", "interval"): "aft-nloglik interval-regression-accuracy",
}


def xgboost_best(target, params, callbacks=(), **arguments):
    sets = []
    for half in HALVES:
        data, y = xgboost.DMatrix(X[half]), TARGETS[target][half]
        if target == "interval":
            data.set_info(label_lower_bound=y[:, 0], label_upper_bound=y[:, 1])
        else:
            data.set_label(y)
        if params.get("objective") == "rank:ndcg":
            data.set_group([10] * 20)
        sets.append(data)
    arguments |= {"evals": [(sets[1], "val")], "verbose_eval": False, "callbacks": callbacks}
    model = xgboost.train({"nthread": 1, **params}, sets[0], ROUNDS, **arguments)
    return model.best_iteration, pytest.approx(model.best_score)


@pytest.mark.parametrize(("objective", "target", "metric"), cases(XGBOOST))
def test_xgboost(objective, target, metric):
    params = {"objective": objective, "eval_metric": metric}
    params |= {"classes": {"num_class": 3}}.get(target, {})
    params |= {"quantile": {"quantile_alpha": 0.9}}.get(metric, {})
    # The two that XGBoost's own early stopping takes for losses unless it is told.
    maximize = True if metric.startswith(("ams", "interval")) else None
    alone = xgboost_best(target, params, early_stopping_rounds=ROUNDS, maximize=maximize)
    assert xgboost_best(target, params, [stopwatch_tui.xgboost.StopwatchCallback()]) == alone


def test_xgboost_chooses_by_its_last_metric():
    params = {"objective": "binary:logistic", "eval_metric": ["logloss", "auc"]}
    alone = xgboost_best("binary", params, early_stopping_rounds=ROUNDS)
    assert xgboost_best("binary", params, [stopwatch_tui.xgboost.StopwatchCallback()]) == alone


def distance(name, sign):
    return lambda guess, data: (name, sign * float(np.mean(abs(guess - data.get_label()) ** 0.5)))


@pytest.mark.parametrize(
    ("name", "sign", "maximize"), [("error", -1, True), ("accuracy", 1, False), ("zeta", 1, None)]
)
def test_xgboost_with_a_custom_metric(name, sign, maximize):
    arguments = {"custom_metric": distance(name, sign), "maximize": maximize}
    alone = xgboost_best("real", {}, early_stopping_rounds=ROUNDS, **arguments)
    callback = stopwatch_tui.xgboost.StopwatchCallback()
    assert xgboost_best("real", {}, [callback], **arguments) == alone


def test_xgboost_does_not_take_a_custom_score_that_rises_for_a_cost():
    callback = stopwatch_tui.xgboost.StopwatchCallback()
    ours = xgboost_best("real", {}, [callback], custom_metric=distance("zeta", -1))
    assert ours == xgboost_best("real", {}, early_stopping_rounds=ROUNDS)
    assert declared()[0]["metric"] == "val_rmse"


@pytest.mark.parametrize("order", [1, -1])
def test_xgboost_beside_its_own_early_stopping(order):
    def own():
        return xgboost.callback.EarlyStopping(rounds=3, metric_name="mae", save_best=True)

    params = {"eval_metric": ["mae", "rmse"]}
    callbacks = [own(), stopwatch_tui.xgboost.StopwatchCallback()][::order]
    assert xgboost_best("real", params, callbacks) == xgboost_best("real", params, [own()])


LIGHTGBM = {
    ("regression", "real"): "l1 l2 rmse quantile huber fair l1,l2",
    ("gamma", "positive"): "mape poisson gamma gamma_deviance tweedie",
    ("binary", "binary"): "auc average_precision binary_logloss binary_error",
    ("multiclass", "classes"): "auc_mu multi_logloss multi_error",
    ("cross_entropy", "share"): "cross_entropy cross_entropy_lambda kullback_leibler",
    ("lambdarank", "binary"): "ndcg map",
}
if Version(lightgbm.__version__) >= Version("4.7"):
    LIGHTGBM["regression", "real"] += " r2"


def lightgbm_best(target, params, callback, **arguments):
    group = [10] * 20 if params.get("objective") == "lambdarank" else None
    data, held_out = (
        lightgbm.Dataset(X[half], TARGETS[target][half], group=group) for half in HALVES
    )
    params = {"verbose": -1, "learning_rate": 0.4, "min_data_in_leaf": 3, **params}
    params |= {"classes": {"num_class": 3}}.get(target, {})
    model = lightgbm.train(
        params, data, ROUNDS, [data, held_out], callbacks=[callback], **arguments
    )
    return model.best_iteration, model.best_score["valid_1"], model.predict(X).tolist()


@pytest.mark.parametrize(("objective", "target", "metric"), cases(LIGHTGBM))
def test_lightgbm(objective, target, metric):
    params = {"objective": objective, "metric": metric}
    own = lightgbm.early_stopping(ROUNDS, first_metric_only=True, verbose=False)
    ours = lightgbm_best(target, params, stopwatch_tui.lightgbm.StopwatchCallback())
    # Its own early stopping would end on the training set's best, which it is given first.
    assert ours == lightgbm_best(target, params, without_training_set(own))


def without_training_set(callback):
    def call(env):
        results = [result for result in env.evaluation_result_list if result[0] != "training"]
        callback(
            lightgbm.callback.CallbackEnv(**fields_of(env) | {"evaluation_result_list": results})
        )

    return call


def fields_of(env):
    return env._asdict() if hasattr(env, "_asdict") else vars(env)


@pytest.mark.parametrize(("name", "sign"), [("error", -1), ("accuracy", 1)])
def test_lightgbm_with_a_custom_metric(name, sign):
    def best(callback):
        def feval(guess, data):
            return *distance(name, sign)(guess, data), sign < 0

        return lightgbm_best("real", {"metric": "None"}, callback, feval=feval)

    own = without_training_set(lightgbm.early_stopping(ROUNDS, verbose=False))
    assert best(stopwatch_tui.lightgbm.StopwatchCallback()) == best(own)


CATBOOST = {
    ("RMSE", "real"): "RMSE MAE R2 MedianAbsoluteError Quantile:alpha=0.90 Expectile:alpha=0.3 "
    "Lq:q=3 Huber:delta=1.0 FairLoss LogCosh NumErrors:greater_than=1",
    ("RMSE", "positive"): "MAPE SMAPE MSLE",
    ("Poisson", "positive"): "Poisson Tweedie:variance_power=1.5 LogLinQuantile",
    ("Cox", "positive"): "Cox",
    ("SurvivalAft", "interval"): "SurvivalAft",
    ("RMSEWithUncertainty", "real"): "RMSEWithUncertainty",
    ("MultiQuantile:alpha=0.2,0.8", "real"): "MultiQuantile:alpha=0.2,0.8",
    ("MultiRMSE", "two reals"): "MultiRMSE MultiRMSEWithMissingValues",
    ("MultiLogloss", "two labels"): "MultiLogloss MultiCrossEntropy HammingLoss Accuracy",
    ("Logloss", "binary"): "Logloss CrossEntropy AUC PRAUC Accuracy BalancedAccuracy Precision "
    "Recall F1 F:beta=2 MCC Kappa WKappa BalancedErrorRate BrierScore HingeLoss ZeroOneLoss "
    "NormalizedGini LogLikelihoodOfPrediction Focal:focal_alpha=0.3;focal_gamma=2",
    ("MultiClass", "classes"): "MultiClass TotalF1 AUC:type=Mu",
    ("MultiClassOneVsAll", "classes"): "MultiClassOneVsAll",
    ("YetiRank", "share"): "ERR PFound NDCG DCG FilteredDCG MAP MRR PrecisionAt:top=3 "
    "RecallAt:top=3 AverageGain:top=3 QueryAverage:top=3 QueryAUC",
    ("QueryRMSE", "share"): "QueryRMSE",
    ("QuerySoftMax", "share"): "QuerySoftMax",
    ("PairLogit", "classes"): "PairLogit PairAccuracy",
}
if hasattr(catboost.metrics, "GroupQuantile"):
    CATBOOST["GroupQuantile", "real"] = "GroupQuantile"
if hasattr(catboost.metrics, "RMSPE"):
    CATBOOST["RMSE", "positive"] += " RMSPE"


def assert_catboost_agrees(target, kind=catboost.CatBoost, **params):
    data, held_out = (
        catboost.Pool(X[half], TARGETS[target][half], group_id=GROUPS[half]) for half in HALVES
    )
    params |= {"iterations": ROUNDS, "learning_rate": 0.6, "depth": 3, "thread_count": 1}
    params |= {"verbose": False, "allow_writing_files": False}
    ours, alone = (kind(params) if kind is catboost.CatBoost else kind(**params) for _ in range(2))
    stopwatch_tui.catboost.fit(ours, data, eval_set=held_out)
    alone.fit(data, eval_set=held_out)
    assert ours.tree_count_ == alone.tree_count_
    assert np.array_equal(ours.predict(X), alone.predict(X))
    assert declared()[-1]["mode"]


@pytest.mark.parametrize(("loss", "target", "metric"), cases(CATBOOST))
def test_catboost(loss, target, metric):
    assert_catboost_agrees(target, loss_function=loss, eval_metric=metric)


class Error:
    def is_max_optimal(self):
        return True

    def evaluate(self, guesses, targets, weights):
        return -float(np.sum(abs(np.array(guesses[0]) - targets))), len(targets)

    def get_final_error(self, total, count):
        return total / count


@pytest.mark.filterwarnings("ignore:Failed to import numba")
@pytest.mark.parametrize(
    ("kind", "target", "params"),
    [
        (catboost.CatBoostRegressor, "real", {"eval_metric": Error()}),
        (catboost.CatBoostRegressor, "real", {"eval_metric": catboost.metrics.MAE()}),
        (catboost.CatBoostRegressor, "real", {"best_model_min_trees": 20}),
        (
            catboost.CatBoostRegressor,
            "real",
            {"loss_function": "Quantile:alpha=0.9", "custom_metric": ["Quantile:alpha=0.1", "R2"]},
        ),
        (catboost.CatBoostClassifier, "binary", {"custom_metric": ["AUC", "F1"]}),
        (catboost.CatBoostClassifier, "classes", {"custom_metric": "F1"}),
        (
            catboost.CatBoostClassifier,
            "binary",
            {"eval_metric": "F1", "custom_metric": "F1", "class_weights": [1, 5]},
        ),
        (catboost.CatBoostRanker, "share", {}),
        (catboost.CatBoostRanker, "share", {"loss_function": "LambdaMart"}),
    ],
)
def test_catboost_with_other_settings(kind, target, params):
    assert_catboost_agrees(target, kind, **params)
