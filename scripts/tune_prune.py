"""Measures `--prune` on recorded sweeps, and with `--fit` on repositories held out from a fit.

Each line of the file is a sweep: `repo`, `mode` (min or max) and `trials`, each with `values`, null
where it diverged. A draw is a sample of one sweep's trials in random order. Cost is the share of
its evaluations that were run. Regret is how far the best value found falls short of the draw's
best, as a share of the way to its median trial. A repository with n sweeps weighs sqrt(n).
The decisions are those of the Rust code, by way of `examples/prune_replay.rs`."""

import argparse
import itertools
import json
import math
import random
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

REPLAY = Path(__file__).resolve().parent.parent / "examples/prune_replay.rs"
# What a point of regret is worth in points of cost, to a fit that has no budget.
PRICE = 3
# The ranges of bias, share, lag and clarity that a fit samples.
RANGES = ((-3, 2), (0.5, 2.5), (0, 6), (0, 6))


class Outcome(NamedTuple):
    repo: str
    weight: float
    regret: float
    cost: float


class Draw:
    def __init__(self, repo: str, weight: float, trials: list[list[float]]) -> None:
        self.repo, self.weight, self.trials = repo, weight, trials
        self._bests = [list(itertools.accumulate(values, min)) for values in trials]
        ends = [bests[-1] for bests in self._bests if bests[-1] < math.inf]
        self._best, self._spread = min(ends), statistics.median(ends) - min(ends) or 1

    def outcome(self, lengths: list[int]) -> Outcome:
        found = min(bests[length - 1] for bests, length in zip(self._bests, lengths))
        regret = min(1, (found - self._best) / self._spread)
        return Outcome(self.repo, self.weight, regret, sum(lengths) / sum(map(len, self.trials)))


def signed(values: list[float], mode: str, longest: int) -> list[float]:
    thinned = values[:: -math.ceil(len(values) / longest)][::-1]
    return [math.inf if v is None else v if mode == "min" else -v for v in thinned]


def drawn(options: argparse.Namespace) -> list[Draw]:
    sweeps = [json.loads(line) for line in options.sweeps.read_text().splitlines()]
    counts, chance = Counter(sweep["repo"] for sweep in sweeps), random.Random(0)
    draws = []
    for sweep in sweeps:
        trials = [signed(t["values"], sweep["mode"], options.longest) for t in sweep["trials"]]
        samples = (
            chance.sample(trials, min(options.trials, len(trials))) for _ in range(options.draws)
        )
        for sample in (trials, trials[::-1]) if options.ordered else samples:
            draws.append(Draw(sweep["repo"], counts[sweep["repo"]] ** -0.5, sample))
    return draws


def replayed(draws: list[Draw], settings: Sequence[str]) -> list[list[Outcome]]:
    """The outcome of every draw under each setting."""
    lines = []
    for draw in draws:
        lines += [*(f"trial {' '.join(map(str, values))}" for values in draw.trials), "sweep"]
    lines += [f"replay {setting}" for setting in settings]
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "replay")
        subprocess.run(["rustc", "-O", "--edition=2024", REPLAY, "-o", binary], check=True)
        answers = subprocess.check_output([binary], input="\n".join(lines), text=True)
    return [list(map(Draw.outcome, draws, json.loads(line))) for line in answers.splitlines()]


def means(outcomes: list[Outcome]) -> tuple[float, float, float]:
    """Regret, cost, and how often the winner survives."""
    total = sum(each.weight for each in outcomes)
    return (
        sum(each.weight * each.regret for each in outcomes) / total,
        sum(each.weight * each.cost for each in outcomes) / total,
        sum(each.weight for each in outcomes if each.regret == 0) / total,
    )


def report(name: str, outcomes: list[Outcome]) -> None:
    print("{:50} regret {:5.1%}  cost {:5.1%}  winner kept {:4.0%}".format(name, *means(outcomes)))


def without(repo: str, outcomes: list[Outcome]) -> tuple[float, float, float]:
    return means([each for each in outcomes if each.repo != repo])


def report_held_out(chosen: list[Outcome], candidates: list[list[Outcome]]) -> None:
    """Scores each repository with the candidate that does best on the others, in two senses."""
    within_budget: list[Outcome] = []
    at_price: list[Outcome] = []
    for repo in sorted({each.repo for each in chosen}):
        budget = without(repo, chosen)[1]
        scores = [without(repo, outcomes) for outcomes in candidates]
        for kept, losses in (
            (within_budget, [regret + (cost > budget) for regret, cost, _ in scores]),
            (at_price, [cost + PRICE * regret for regret, cost, _ in scores]),
        ):
            kept += [each for each in candidates[losses.index(min(losses))] if each.repo == repo]
    report("held out: least regret at the rule's cost", within_budget)
    report(f"held out: least cost + {PRICE} x regret", at_price)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", type=Path)
    parser.add_argument("--draws", type=int, default=100, help="for each sweep")
    parser.add_argument("--trials", type=int, default=30, help="in a draw")
    parser.add_argument("--longest", type=int, default=40, help="thin longer trials to this")
    parser.add_argument("--ordered", action="store_true", help="only in order and in reverse")
    parser.add_argument("--fit", type=int, default=0, metavar="N", help="among N random weights")
    options = parser.parse_args()
    settings = {
        "4 workers": "4 0 plan",
        "no plan": "4 0 count",
        "stops one evaluation late": "4 1 plan",
        "1 worker": "1 0 plan",
        "all at once": f"{options.trials} 0 plan",
        "all at once, no plan": f"{options.trials} 0 count",
    }
    chance = random.Random(0)
    weights = [" ".join(f"{chance.uniform(*r):.2f}" for r in RANGES) for _ in range(options.fit)]
    draws = drawn(options)
    results = replayed(draws, [*settings.values(), *(f"4 0 plan {each}" for each in weights)])
    for name, outcomes in zip(settings, results):
        report(name, outcomes)
    for repo in sorted({draw.repo for draw in draws}):
        report(repo, [each for each in results[0] if each.repo == repo])
    if options.fit:
        report_held_out(results[0], results[len(settings) :])


if __name__ == "__main__":
    main()
