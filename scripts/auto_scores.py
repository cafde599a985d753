"""How well a rule stops a set of curves.

Saving is the share of a run's evaluations after the stop. Regret is the share of the run's whole
improvement, from its first value to its best, that the stop gave up.
"""

from dataclasses import dataclass

import numpy as np

from auto_curves import Array, Curve, Decisions

PATIENCES = (*range(1, 60), 70, 80, 100, 150, 200, 300, 500)
REGRETS = (0.005, 0.01, 0.02)


@dataclass(frozen=True)
class Outcomes:
    """A row for each curve, and a column for each setting of a rule."""

    regret: Array
    saving: Array

    def means(self, weights: Array) -> tuple[Array, Array]:
        return weights @ self.regret / weights.sum(), weights @ self.saving / weights.sum()

    def saving_at(self, regret: float, weights: Array) -> float:
        """The most that one setting, or a mixture of two, saves within this regret."""
        regrets, savings = (np.append(means, 0) for means in self.means(weights))
        is_within = regrets <= regret
        low, saved = regrets[is_within, None], savings[is_within, None]
        shares = (regret - low) / (regrets[~is_within] - low)
        mixed = saved + shares * (savings[~is_within] - saved)
        return float(max(saved.max(), mixed.max(initial=0)))

    def times(self, other: "Outcomes", weights: Array) -> float:
        """How many times as much it saves as the other, at equal regret."""
        ours, theirs = (
            sum(rule.saving_at(regret, weights) for regret in REGRETS) for rule in (self, other)
        )
        return ours / theirs


def by_patience(curves: list[Curve]) -> Outcomes:
    regrets, savings = [], []
    for curve in curves:
        bests = np.minimum.accumulate(curve.losses())
        places = np.arange(len(bests))
        waits = places - np.maximum.accumulate(places * (np.diff(bests, prepend=np.inf) < 0))
        stops = np.searchsorted(np.maximum.accumulate(waits), PATIENCES).clip(max=len(bests) - 1)
        regrets.append(curve.regrets()[stops])
        savings.append(1 - (stops + 1) / len(bests))
    return Outcomes(np.array(regrets), np.array(savings))


def by_threshold(decisions: Decisions, scores: Array, thresholds: Array) -> Outcomes:
    """Stops at the first free decision whose score is no more than the threshold."""
    regrets, savings = np.zeros((2, len(decisions.curves), len(thresholds)))
    scores = np.where(decisions.is_free, scores, np.inf)
    edges = np.searchsorted(decisions.curve, np.arange(len(decisions.curves) + 1))
    for curve in range(len(decisions.curves)):
        rows = slice(edges[curve], edges[curve + 1])
        stops = np.searchsorted(-np.minimum.accumulate(scores[rows]), -thresholds)
        regrets[curve] = np.append(decisions.regret[rows], 0)[stops]
        savings[curve] = np.append(decisions.saving[rows], 0)[stops]
    return Outcomes(regrets, savings)


def forecast_figures(decisions: Decisions, bands: Array) -> tuple[float, float]:
    """How often the band holds the final best, and how much nearer its median is than the best so
    far, a quarter and a half of the way through. `bands` are regrets, in three columns."""
    edges = np.searchsorted(decisions.curve, np.arange(len(decisions.curves) + 1))
    rows = []
    for number, curve in enumerate(decisions.curves):
        regrets, own = curve.regrets(), slice(edges[number], edges[number + 1])
        for share in (0.25, 0.5):
            count = max(5, round(share * len(regrets)))
            so_far = regrets[count - 1]
            ends = np.full(3, so_far)
            if made := np.searchsorted(decisions.evaluation[own], count, side="right"):
                then, band = decisions.regret[own][made - 1], bands[own][made - 1]
                ends = np.sort(np.minimum(then - (1 - then) * band / (1 - band), so_far))
            holds = ends[0] <= 1e-9 and ends[2] >= -1e-9
            rows.append((curve.weight, holds, min(1, abs(ends[1])), so_far))
    weights, held, error, naive = np.array(rows).T
    return float(weights @ held / weights.sum()), float(weights @ naive / (weights @ error))
