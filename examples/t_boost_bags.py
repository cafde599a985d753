"""Each bag of a t-boost model is stopped from outside, at a round of its own.

    stopwatch-tui run --rule t-boost -- python examples/t_boost_bags.py SOURCE

SOURCE says where the validation rows come from:

    classes   `validation_fraction` of a classifier's rows, stratified by class
    counts    `validation_fraction` of a Poisson model's, stratified by zero and non-zero target
    groups    whole `groups` set aside, so that no customer is on both sides
    eval-set  a separate `eval_set` (needs t-boost 0.9.0, the last whose `fit` takes one)
    none      nowhere: there is no validation series, so nothing is stopped
"""

import argparse
import inspect
import sys

import numpy as np
from t_boost import TBoostClassifier, TBoostRegressor

from stopwatch_tui.t_boost import fit

CUSTOMERS, YEARS, ROUNDS = 1000, 4, 4000


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", choices=["classes", "counts", "groups", "eval-set", "none"])
    source = parser.parse_args().source

    x, claims, customer = make_policies(seed=0)
    settings = {
        # In t-boost 0.9.0, stopping one bag would stop them all.
        "n_bags": 1 if source == "eval-set" else 3,
        # Without validation rows, every round is run.
        "n_trees": 300 if source == "none" else ROUNDS,
        "prune": False,
        # A patience that never runs out leaves the stopping to the monitor.
        "early_stopping_rounds": ROUNDS,
        "early_stopping_adaptive": None,
        "validation_fraction": None if source == "none" else 0.2,
    }
    if source == "classes":
        model = fit(TBoostClassifier(**settings), x, claims > 0)
    else:
        model = TBoostRegressor(objective="poisson", **settings)
        if source == "groups":
            fit(model, x, claims, groups=customer)
        elif source == "eval-set":
            if "eval_set" not in inspect.signature(model.fit).parameters:
                sys.exit("this t-boost's fit takes no eval_set: pip install t-boost==0.9.0")
            fit(model, x, claims, eval_set=make_policies(seed=1)[:2])
        else:
            fit(model, x, claims)

    for bag, trees in enumerate(model.n_trees_per_bag_):
        print(f"bag {bag}: kept {trees} trees, ended by {model.stopping_reason_per_bag_[bag]}")


def make_policies(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, claim counts and customer ids, with a row for each customer's year."""
    random = np.random.default_rng(seed)
    customer = np.repeat(np.arange(CUSTOMERS), YEARS)
    x = random.normal(size=(CUSTOMERS, 6))[customer] + random.normal(0, 0.1, (len(customer), 6))
    claims = random.poisson(np.exp(-1 + 0.6 * x[:, 0] + 0.4 * np.abs(x[:, 1])))
    return x.astype(np.float32), claims, customer


if __name__ == "__main__":
    main()
