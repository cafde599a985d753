"""A small network that overfits, in plain Python. It needs no package, not even stopwatch_tui.

    stopwatch-tui run --patience 5 -- python examples/train.py

The three numbered comments in `main` are all that a trainer has to do.
"""

import argparse
import json
import math
import os
import random
import secrets
import time
from operator import mul
from pathlib import Path

INPUTS = 48

Row = tuple[list[float], float]


def main(lr: float, hidden: int, epochs: int) -> None:
    log_path = Path(os.environ.get("STOPWATCH_LOG", "run.jsonl"))
    stop_file = Path(os.environ.get("STOPWATCH_STOP_FILE", f"{log_path}.stop"))
    if folder := os.environ.get("STOPWATCH_LOG_DIR"):  # One of many under `run --log FOLDER`.
        log_path = Path(folder, f"train-{secrets.token_hex(4)}", "metrics.jsonl")
        log_path.parent.mkdir(parents=True)
        stop_file = Path(f"{log_path}.stop")
    # A name of this run's own, so that it cannot replace another's best weights.
    weights_path = Path(f"{log_path}.{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.weights")

    # 1. Delete the stop file of an earlier run.
    stop_file.unlink(missing_ok=True)

    # 2. Append JSON lines, and flush.
    def log(**row: object) -> None:
        with log_path.open("a") as file:
            print(json.dumps(row), file=file)

    # Optional: an id says that it listens for stops. A sweep goes by the settings and the plan.
    params = {"lr": lr, "hidden": hidden}
    log(event="start", id=secrets.token_hex(4), params=params, total_epochs=epochs)

    training, validation = make_data()
    network = Network(hidden)
    best_loss, best_epoch = math.inf, 0
    for epoch in range(1, epochs + 1):
        network.train(training, lr)
        loss, val_loss = network.loss(training), network.loss(validation)
        log(epoch=epoch, loss=loss, val_loss=val_loss)
        print(f"epoch {epoch}: loss {loss:.4f}, val_loss {val_loss:.4f}")

        if val_loss < best_loss:
            best_loss, best_epoch = val_loss, epoch
            network.save(weights_path)
            log(event="checkpoint", path=str(weights_path.absolute()), epoch=epoch)

        # 3. Leave the loop when the stop file exists.
        if stop_file.exists():
            log(event="stopped")
            break

    log(event="end")
    print(f"the weights of epoch {best_epoch} (val_loss {best_loss:.4f}) are in {weights_path}")


def make_data() -> tuple[list[Row], list[Row]]:
    """Three inputs matter. The others, and the noise, are there to be memorised."""
    random.seed(0)
    inputs = [[random.gauss(0, 1) for _ in range(INPUTS)] for _ in range(3400)]
    rows = [(x, math.tanh(2 * x[0]) + x[1] - 0.5 * x[2] + random.gauss(0, 0.6)) for x in inputs]
    return rows[:400], rows[400:]


class Network:
    """One hidden layer of rectified units, trained by stochastic gradient descent."""

    def __init__(self, units: int) -> None:
        self.hidden = [[random.gauss(0, 0.1) for _ in range(INPUTS)] for _ in range(units)]
        self.output = [random.gauss(0, 0.1) for _ in range(units)]

    def forward(self, x: list[float]) -> tuple[list[float], float]:
        activations = [max(0.0, sum(map(mul, unit, x))) for unit in self.hidden]
        return activations, sum(map(mul, self.output, activations))

    def train(self, rows: list[Row], lr: float) -> None:
        for row in random.sample(rows, len(rows)):
            self.learn(row, lr)

    def learn(self, row: Row, lr: float) -> None:
        x, y = row
        activations, prediction = self.forward(x)
        change = lr * (y - prediction)
        for i, activation in enumerate(activations):
            if activation > 0:
                scale = change * self.output[i]
                self.hidden[i] = [weight + scale * x[j] for j, weight in enumerate(self.hidden[i])]
                self.output[i] += change * activation

    def loss(self, rows: list[Row]) -> float:
        return sum((self.forward(x)[1] - y) ** 2 for x, y in rows) / len(rows)

    def save(self, path: Path) -> None:
        # Renamed into place, so that a kill in mid-write cannot spoil the best weights.
        partial = Path(f"{path}.partial")
        partial.write_text(json.dumps(vars(self)))
        partial.replace(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Trains a small network that overfits.")
    parser.add_argument("--lr", type=float, default=0.0005)
    parser.add_argument("--hidden", type=int, default=128)
    parser.add_argument("--epochs", type=int, default=60)
    main(**vars(parser.parse_args()))
