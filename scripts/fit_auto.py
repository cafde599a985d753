"""Fits the model behind `--auto` and the forecast, and reports it cross-validated by owner.

CURVES has a line of JSON for each run: `repo` (owner/name), `licence`, `family`, `metric`, `mode`,
the lists `x`, `values`, `train` and `lr` (the last two may be null), and `planned`, the last `x`
that was planned, or null. It needs cargo, numpy and torch.
"""

import argparse
import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from auto_curves import ROOT, Array, Curve, Decisions, describe, read_curves
from auto_networks import MOST_GAIN, Inputs, Network, fit_band, fit_stop, regrets_of
from auto_scores import PATIENCES, Bands, Outcomes, by_patience, by_threshold, forecast_figures
from auto_variants import varied

MODEL = ROOT / "src/rule/auto/model"
FOLDS = 5
# Other splits than those on which the settings were chosen.
FIRST_SPLIT = 100
RISKS = (0.001, 0.0025, 0.005, 0.01, 0.02, 0.04, 0.08)
DEFAULT_RISK = 0.01
THRESHOLDS = np.geomspace(1e-4, 1e3, 600)
RUINED = 0.1


def weights_of(curves: list[Curve]) -> Array:
    return np.array([curve.weight for curve in curves])


class Fitter:
    def __init__(self, curves: list[Curve]) -> None:
        self.decisions = describe(varied(curves))
        self.inputs = Inputs(self.decisions)
        self.table = self.inputs.of(self.decisions)

    def fit(self, left_out: set[str]) -> tuple[Network, Network]:
        """On the curves of all other owners, and their copies."""
        torch.manual_seed(0)
        curves = self.decisions.curves
        weights = weights_of(curves) * [curve.owner not in left_out for curve in curves]
        return (
            fit_stop(self.decisions, self.table, weights),
            # `check` does not read the learning rate unless a rule needs it.
            fit_band(self.decisions, self.table, weights, unseen=self.inputs.is_of_rate),
        )


@dataclass(frozen=True)
class Trial:
    """One split by owner, in which each curve is judged by a model that never saw its owner."""

    folds: Array
    outcomes: Outcomes
    bare_outcomes: Outcomes
    forecast: tuple[float, float]

    def at(self, risk: float, weights: Array, outcomes: Outcomes) -> Outcomes:
        """Each fold under the threshold that the other folds call for."""
        others = [weights * (self.folds != fold) for fold in range(FOLDS)]
        columns = np.array([column_for(risk, self.outcomes.means(other)[0]) for other in others])
        picked = np.arange(len(weights)), columns[self.folds]
        return Outcomes(outcomes.regret[picked], outcomes.saving[picked])


def column_for(risk: float, regrets: Array) -> int:
    return max(0, int(np.searchsorted(regrets, risk, side="right")) - 1)


def cross_validate(
    fitter: Fitter, real: Decisions, bare: Decisions, after_first: Decisions, split: int
) -> Trial:
    owners, numbers = np.unique([curve.owner for curve in real.curves], return_inverse=True)
    owners_folds = np.random.default_rng(split).permutation(len(owners)) % FOLDS
    folds = owners_folds[numbers]
    models = [fitter.fit(set(owners[owners_folds == fold])) for fold in range(FOLDS)]

    def unseen(decisions: Decisions, network: int) -> Array:
        table = fitter.inputs.of(decisions)
        outputs = torch.stack([model[network](table) for model in models])
        return outputs[folds[decisions.curve], np.arange(len(table))]

    def outcomes(decisions: Decisions) -> Outcomes:
        return by_threshold(decisions, unseen(decisions, 0)[:, 0].exp().numpy(), THRESHOLDS)

    def bands(decisions: Decisions) -> Bands:
        regrets = regrets_of(unseen(decisions, 1)).clamp(0, MOST_GAIN)
        return Bands(decisions, regrets.double().numpy())

    forecast = forecast_figures(bands(real), bands(after_first))
    return Trial(folds, outcomes(real), outcomes(bare), forecast)


def figures(outcomes: list[Outcomes], weights: Array) -> str:
    """Saving, regret and the tail, as cells of a table."""
    each = [(one.saving, one.regret, one.regret > RUINED) for one in outcomes]
    saving, regret, tail = np.mean(each, axis=0) @ weights / weights.sum()
    return f"{saving:.1%} | {regret:.2%} | {tail:.1%}"


def report(curves: list[Curve], trials: list[Trial]) -> None:
    weights, fixed = weights_of(curves), by_patience(curves)
    for trial in trials:
        print(
            f"{trial.outcomes.times(fixed, weights):.2f} times the best patience's saving;",
            f"{trial.outcomes.saving_at(DEFAULT_RISK, weights):.1%} at 1% regret, against",
            f"{fixed.saving_at(DEFAULT_RISK, weights):.1%};",
            "the band holds {:.0%}, and its median is {:.2f} times nearer".format(*trial.forecast),
        )
    print("\n| risk | saves | regret | lose over 10% |")
    for risk in RISKS:
        outcomes = [trial.at(risk, weights, trial.outcomes) for trial in trials]
        print(f"| {risk} | {figures(outcomes, weights)} |")
    outcomes = [trial.at(DEFAULT_RISK, weights, trial.bare_outcomes) for trial in trials]
    print(f"| {DEFAULT_RISK}, from the metric alone | {figures(outcomes, weights)} |")

    best = int(np.argmax(fixed.means(weights)[0] <= DEFAULT_RISK))
    patient = [Outcomes(fixed.regret[:, best], fixed.saving[:, best])]
    default = [trial.at(DEFAULT_RISK, weights, trial.outcomes) for trial in trials]
    print(f"\n| family | runs | auto | | | patience {PATIENCES[best]} | | | times its own best |")
    for family in [*sorted({curve.family for curve in curves}), "all"]:
        own = weights * [family in (curve.family, "all") for curve in curves]
        times = np.mean([trial.outcomes.times(fixed, own) for trial in trials])
        cells = f"{figures(default, own)} | {figures(patient, own)} | {times:.2f}"
        print(f"| {family} | {np.count_nonzero(own)} | {cells} |")


def write(fitter: Fitter, curves: list[Curve], trials: list[Trial]) -> None:
    weights = weights_of(curves)
    regrets = np.mean([trial.outcomes.means(weights)[0] for trial in trials], axis=0)
    thresholds = [(risk, float(f"{THRESHOLDS[column_for(risk, regrets)]:.4g}")) for risk in RISKS]
    digest = hashlib.sha256(json.dumps(thresholds).encode())
    for name, network in zip(("stop", "band"), fitter.fit(set())):
        packed = network.packed(fitter.inputs)
        (MODEL / f"{name}.bin").write_bytes(packed)
        digest.update(packed)
    manifest = {"version": digest.hexdigest()[:8], "thresholds": thresholds}
    (MODEL / "model.json").write_text(json.dumps(manifest) + "\n")
    licences = {curve.repo: curve.licence or "none stated" for curve in curves}
    (MODEL / "CREDITS.md").write_text(
        "# Credits\n\nThe model was fitted to learning curves in these GitHub repositories.\n"
        "The curves belong to their authors, and none is included here.\n\n"
        "| repository | licence |\n|---|---|\n"
        + "".join(f"| {repo} | {licences[repo]} |\n" for repo in sorted(licences, key=str.lower))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("curves", type=Path, metavar="CURVES")
    parser.add_argument("--splits", type=int, default=3, help="how often to cross-validate")
    options = parser.parse_args()
    torch.set_num_threads(1)
    curves = read_curves(options.curves)
    fitter, real = Fitter(curves), describe(curves)
    bare = describe([replace(curve, planned=None, rate=None, train=None) for curve in curves])
    after_first = describe(
        [curve.cut(slice(1, None), curve.planned and curve.planned - 1) for curve in curves]
    )
    splits = range(FIRST_SPLIT, FIRST_SPLIT + options.splits)
    trials = [cross_validate(fitter, real, bare, after_first, split) for split in splits]
    report(curves, trials)
    write(fitter, curves, trials)


if __name__ == "__main__":
    main()
