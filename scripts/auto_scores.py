"""How well a rule stops a set of curves.

Saving is the share of a run's evaluations after the stop. Regret is the share of the run's whole
improvement, from its first value to its best, that the stop gave up.
"""

from dataclasses import dataclass

import numpy as np

from auto_curves import Array, Curve, Decisions

PATIENCES = (*range(1, 60), 70, 80, 100, 150, 200, 300, 500)
REGRETS = (0.005, 0.01, 0.02)
# As in `src/rule/auto/sketch.rs`.
AFTER_FAR_OFF = 0.25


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
    """Stops at the first free decision whose score is no more than the threshold, or where a
    guard does."""
    regrets, savings = np.zeros((2, len(decisions.curves), len(thresholds)))
    scores = np.where(decisions.is_free, scores, np.inf)
    edges = np.searchsorted(decisions.curve, np.arange(len(decisions.curves) + 1))
    for curve in range(len(decisions.curves)):
        rows = slice(edges[curve], edges[curve + 1])
        stops = np.searchsorted(-np.minimum.accumulate(scores[rows]), -thresholds)
        whole, end = decisions.curves[curve].regrets(), decisions.ends[curve]
        regrets[curve] = np.append(decisions.regret[rows], whole[end - 1])[stops]
        savings[curve] = np.append(decisions.saving[rows], 1 - end / len(whole))[stops]
    return Outcomes(regrets, savings)


@dataclass(frozen=True)
class Bands:
    decisions: Decisions
    regrets: Array
    """Three columns, and a row for each decision."""

    def row(self, curve: int, count: int) -> int | None:
        """The newest within so many evaluations."""
        start, end = np.searchsorted(self.decisions.curve, [curve, curve + 1])
        made = np.searchsorted(self.decisions.evaluation[start:end], count, side="right")
        return int(start + made - 1) if made else None

    def ends(self, curve: int, count: int) -> Array | None:
        """The forecast after so many evaluations, signed so that lower is better."""
        if (row := self.row(curve, count)) is None:
            return None
        losses, band = self.decisions.curves[curve].losses(), self.regrets[row]
        best = losses[: self.decisions.evaluation[row]].min()
        ends = best - (losses[0] - best) * band / (1 - band)
        return np.sort(np.minimum(ends, losses[:count].min()))

    def is_first_far_off(self, curve: int, count: int) -> bool:
        row, column = self.row(curve, count), self.decisions.names.index("after_first")
        return row is not None and self.decisions.features[row, column] < AFTER_FAR_OFF


def forecast_figures(whole: Bands, after_first: Bands) -> tuple[float, float]:
    """How often the band holds the final best, and how much nearer its median is than the best so
    far, a quarter and a half of the way through. It is made as in `src/rule/auto/forecast.rs`."""
    rows = []
    for number, curve in enumerate(whole.decisions.curves):
        losses = curve.losses()
        final, unit = losses.min(), losses[0] - losses.min() or 1
        for share in (0.25, 0.5):
            count = max(5, round(share * len(losses)))
            so_far = losses[:count].min()
            ends, later = whole.ends(number, count), after_first.ends(number, count - 1)
            if ends is None:
                ends = np.full(3, so_far)
            elif later is not None and whole.is_first_far_off(number, count):
                ends = [min(ends[0], later[0]), (ends[1] + later[1]) / 2, max(ends[2], later[2])]
            low, median, high = (np.array(ends) - final) / unit
            holds = low <= 1e-9 and high >= -1e-9
            rows.append((curve.weight, holds, min(1, abs(median)), (so_far - final) / unit))
    weights, held, error, naive = np.array(rows).T
    return float(weights @ held / weights.sum()), float(weights @ naive / (weights @ error))
