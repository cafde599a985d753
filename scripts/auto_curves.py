"""Learning curves for `fit_auto.py`: reading them, and having Rust describe them."""

import json
import subprocess
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

Array = Any
ROOT = Path(__file__).resolve().parent.parent
# What the guards rule, as `examples/auto_features.rs` writes it.
ASKS, STOPS = 0, 2


@dataclass(frozen=True)
class Curve:
    repo: str
    licence: str | None
    family: str
    metric: str
    values: list[float]
    train: list[float | None] | None
    rate: list[float | None] | None
    planned: int | None
    """In evaluations."""
    weight: float

    @property
    def owner(self) -> str:
        return self.repo.split("/")[0]

    def losses(self) -> Array:
        """Signed so that lower is better."""
        return np.array(self.values) * (-1 if self.metric == "val_score" else 1)

    def regrets(self) -> Array:
        """The share of the whole improvement that a stop at each evaluation gives up."""
        bests = np.minimum.accumulate(self.losses())
        return (bests - bests[-1]) / (bests[0] - bests[-1] or 1)

    def log(self) -> str:
        rows: list[dict[str, object]] = []
        if self.planned is not None:
            rows.append({"event": "start", "total_steps": self.planned})
        for at, value in enumerate(self.values):
            columns = (("loss", self.train), ("lr", self.rate))
            beside = {name: column[at] for name, column in columns if column}
            rows.append({"step": at + 1, **beside, self.metric: value})
        return "".join(json.dumps(row) + "\n" for row in rows)

    def cut(self, part: slice, planned: int | None) -> "Curve":
        return replace(
            self,
            values=self.values[part],
            train=self.train and self.train[part],
            rate=self.rate and self.rate[part],
            planned=planned,
        )


def metric_of(row: dict[str, Any]) -> str:
    if row["mode"] == "max":
        return "val_score"
    return "val_loss" if "loss" in row["metric"].lower() else "val_error"


def read_curves(path: Path) -> list[Curve]:
    """A repository with n curves weighs the square root of n."""
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    counts = Counter(row["repo"] for row in rows)

    def planned(row: dict[str, Any]) -> int | None:
        x = row["x"]
        if row["planned"] is None:
            return None
        return len(x) + round(float((row["planned"] - x[-1]) * (len(x) - 1) / (x[-1] - x[0])))

    return [
        Curve(
            repo=row["repo"],
            licence=row["licence"],
            family=row["family"],
            metric=metric_of(row),
            values=row["values"],
            train=row["train"],
            rate=row["lr"],
            planned=planned(row),
            weight=counts[row["repo"]] ** -0.5,
        )
        for row in rows
    ]


@dataclass(frozen=True)
class Decisions:
    """A row for each evaluation at which `--auto` decides, in the order of the curves."""

    curves: list[Curve]
    names: list[str]
    features: Array
    curve: Array
    evaluation: Array
    is_free: Array
    """No guard holds the stop, or has made it."""
    regret: Array
    saving: Array
    ends: Array
    """For each curve, the evaluation at which a guard stops it, or else its last."""


def describe(curves: list[Curve]) -> Decisions:
    command = ["cargo", "run", "--quiet", "--example", "auto_features"]
    logs = "".join(curve.log() + "\n" for curve in curves).encode()
    output = subprocess.run(command, cwd=ROOT, input=logs, stdout=subprocess.PIPE, check=True)
    header, _, body = output.stdout.partition(b"\n")
    names = header.decode().split()
    table = np.frombuffer(body, "<f4").reshape(-1, len(names))
    lengths = np.array([len(curve.values) for curve in curves])
    ends, stops = lengths.copy(), table[table[:, 2] == STOPS, :2].astype(int)
    np.minimum.at(ends, stops[:, 0], stops[:, 1])
    table = table[~np.isnan(table[:, names.index("count")])]
    curve, evaluation = table[:, 0].astype(int), table[:, 1].astype(int)
    starts = np.cumsum(lengths) - lengths
    regrets = np.concatenate([curve.regrets() for curve in curves])
    return Decisions(
        curves=curves,
        names=names[3:],
        features=table[:, 3:],
        curve=curve,
        evaluation=evaluation,
        is_free=(table[:, 2] == ASKS) & (evaluation < ends[curve]),
        regret=regrets[starts[curve] + evaluation - 1],
        saving=1 - evaluation / lengths[curve],
        ends=ends,
    )
