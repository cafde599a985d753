"""An Optuna study of the network in `train.py`, whose losing trials the monitor prunes.

    stopwatch-tui run --prune -- python examples/optuna_sweep.py

Only the pruner is new. Without a monitor, every trial runs to its end.
"""

import optuna
from train import Network, make_data

from stopwatch_tui.optuna import StopwatchPruner

EPOCHS = 30


def objective(trial: optuna.Trial) -> float:
    lr = trial.suggest_float("lr", 1e-5, 1e-2, log=True)
    training, validation = make_data()
    network = Network(trial.suggest_int("hidden", 4, 16))
    losses = []
    for epoch in range(EPOCHS):
        network.train(training, lr)
        losses.append(network.loss(validation))
        trial.report(losses[-1], epoch)
        if trial.should_prune():
            raise optuna.TrialPruned
    return min(losses)


if __name__ == "__main__":
    study = optuna.create_study(pruner=StopwatchPruner(metric="val_loss", total_steps=EPOCHS))
    study.optimize(objective, n_trials=24)
    print(f"best: {study.best_params}, val_loss {study.best_value:.4f}")
