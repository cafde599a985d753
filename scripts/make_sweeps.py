"""Prints small real sweeps for `tune_prune.py`: scikit-learn networks, of which `--prune` saw none
while it was tuned. Each is a seeded grid of 24 trials, from the lowest learning rate up."""

import itertools
import json
import math
from collections.abc import Callable
from typing import Any

from sklearn import datasets, metrics, model_selection, neural_network, preprocessing

DATA: dict[str, Callable[[], Any]] = {
    "digits": lambda: datasets.load_digits(return_X_y=True),
    "cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "noisy": lambda: datasets.make_classification(
        1200, n_informative=8, flip_y=0.1, random_state=0
    ),
}
# Each gives the share of the peak learning rate at a share of the plan.
SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1,
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
    "step": lambda done: 1 if done < 0.5 else 0.1,
    "warm-up": lambda done: min((done + 0.02) / 0.2, (1 - done) / 0.8),
}
GRID = list(itertools.product((0.001, 0.003, 0.01, 0.03, 0.1, 0.3), (16, 64), (1e-4, 0.1)))


def train(split: Any, rates: list[float], width: int, decay: float) -> dict[str, list[float]]:
    inputs, unseen, labels, truth = split
    net = neural_network.MLPClassifier(
        (width,),
        solver="sgd",
        alpha=decay,
        batch_size=64,
        learning_rate_init=rates[0],
        random_state=0,
    )
    curves: dict[str, list[float]] = {"min": [], "max": []}
    for epoch, rate in enumerate(rates):
        if epoch:
            # scikit-learn has no public way to set a schedule.
            net._optimizer.learning_rate = rate
        net.partial_fit(inputs, labels, classes=sorted(set(labels)))
        chances = net.predict_proba(unseen)
        curves["min"].append(metrics.log_loss(truth, chances))
        curves["max"].append(float((chances.argmax(axis=1) == truth).mean()))
    return curves


def main() -> None:
    lengths = itertools.cycle((60, 15, 100, 30, 60))
    for name, load in DATA.items():
        inputs, labels = load()
        scaled = preprocessing.scale(inputs)
        split = model_selection.train_test_split(scaled, labels, test_size=0.5, random_state=0)
        for schedule, epochs in zip(SCHEDULES.values(), lengths):
            shares = [schedule(epoch / epochs) for epoch in range(epochs)]
            runs = [train(split, [peak * s for s in shares], w, d) for peak, w, d in GRID]
            for mode in ("min", "max"):
                trials = [{"values": run[mode]} for run in runs]
                print(json.dumps({"repo": f"{name}, {mode}", "mode": mode, "trials": trials}))


if __name__ == "__main__":
    main()
