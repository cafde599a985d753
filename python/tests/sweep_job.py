"""A sweep of tiny seeded trainings, whose outcome without pruning is known.

As a script, it is one of them: `sweep_job.py RATE DECAY`.
"""

import itertools
import random
import sys
import time
from operator import mul

from stopwatch_tui import Stopwatch

EPOCHS = 40
PAUSE_SECONDS = 0.1
"""Of each evaluation: ample for a monitor on a busy machine to answer within one or two."""
SPACE = {"rate": [0.01, 0.0003, 0.03, 0.001, 0.003, 0.0001], "decay": [0.3, 0.01, 1.0, 0.1]}
GRID = [dict(zip(SPACE, values)) for values in itertools.product(*SPACE.values())]
random.Random(0).shuffle(GRID)


def curve(rate, decay, pause=0):
    """The validation loss after each epoch of ridge regression by stochastic gradient descent."""
    draw = random.Random(0)
    inputs = [[draw.gauss(0, 1) for _ in range(6)] for _ in range(80)]
    rows = [(x, 2 * x[0] - x[1] + draw.gauss(0, 0.3)) for x in inputs]
    weights = [0.0] * 6
    for _ in range(EPOCHS):
        for x, y in draw.sample(rows[:20], 20):
            error = sum(map(mul, weights, x)) - y
            weights = [w - rate * (error * v + decay * w) for w, v in zip(weights, x)]
        time.sleep(pause)
        yield sum((sum(map(mul, weights, x)) - y) ** 2 for x, y in rows[20:]) / 60


def winner():
    """The params and the best value of the full sweep's."""
    return min(((params, min(curve(**params))) for params in GRID), key=lambda run: run[1])


def objective(trial):
    import optuna

    # Not `enqueue_trial`: on SQLite, two processes may take the same trial from the queue.
    params = {name: trial.suggest_float(name, x, x) for name, x in GRID[trial.number].items()}
    losses = []
    for step, loss in enumerate(curve(**params, pause=PAUSE_SECONDS)):
        losses.append(loss)
        trial.report(loss, step)
        if trial.should_prune():
            raise optuna.TrialPruned
    return min(losses)


def train(watch, params):
    with watch:
        for epoch, loss in enumerate(curve(**params, pause=PAUSE_SECONDS), 1):
            watch.log(epoch=epoch, val_loss=loss)
            if watch.should_stop():
                break


if __name__ == "__main__":
    settings = dict(zip(SPACE, map(float, sys.argv[1:])))
    train(Stopwatch(params=settings, total_epochs=EPOCHS), settings)
