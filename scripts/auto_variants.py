"""Varied copies of real curves, so that the model learns what they share and not each by heart."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from auto_curves import Array, Curve

Random = Array


def hidden(curve: Curve, random: Random) -> Curve:
    """As a log that says less."""
    return replace(
        curve,
        planned=curve.planned if random.random() < 0.4 else None,
        rate=curve.rate if random.random() < 0.5 else None,
        train=curve.train if random.random() < 0.6 else None,
    )


def thinned(curve: Curve, random: Random) -> Curve:
    """As if evaluated less often."""
    length = len(curve.values)
    wanted = np.exp(random.uniform(np.log(10), np.log(np.clip(length / 2, 11, 200))))
    stride = max(1, length // int(wanted))
    kept = slice((length - 1) % stride, None, stride)
    planned = curve.planned and len(curve.values[kept]) + (curve.planned - length) // stride
    return curve.cut(kept, planned)


def begun_late(curve: Curve, random: Random) -> Curve:
    skipped = int(random.integers(np.clip(len(curve.values) // 10, 2, 20))) + 1
    return curve.cut(slice(skipped, None), curve.planned and curve.planned - skipped)


def truncated(curve: Curve, random: Random) -> Curve:
    """A schedule that is cut short fits no plan, so it loses its own."""
    length = max(12, int(len(curve.values) * random.uniform(0.4, 0.9)))
    has_schedule = len(set(curve.rate or [])) > 1
    return curve.cut(slice(length), length if curve.planned and not has_schedule else None)


def reshuffled(curve: Curve, random: Random) -> Curve:
    """The same trend with other luck: what lies off a running median is swapped with neighbours."""
    values, reach = np.array(curve.values), max(2, len(curve.values) // 25)
    padded = np.pad(values, reach, "reflect", reflect_type="odd")
    trend = np.median(np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1), axis=1)
    order = np.argsort(np.arange(len(values)) * random.normal(1, 0.06, len(values)))
    return replace(curve, values=(trend + (values - trend)[order]).tolist())


def begun_elsewhere(curve: Curve, random: Random) -> Curve:
    """The first value sets the scale of regret, and is largely a matter of when it was taken."""
    first, best = curve.values[0], curve.values[int(curve.losses().argmin())]
    moved = best + (first - best) * float(np.exp(random.normal(0, 0.7)))
    return replace(curve, values=[moved, *curve.values[1:]])


VARIANTS: tuple[Callable[[Curve, Random], Curve], ...] = (
    hidden,
    thinned,
    thinned,
    begun_late,
    truncated,
    reshuffled,
    reshuffled,
    begun_elsewhere,
)


def varied(curves: list[Curve]) -> list[Curve]:
    """The curves, and then their copies, which keep their owners. A real one weighs double."""
    random = np.random.default_rng(0)
    copies = [vary(curve, random) for vary in VARIANTS for curve in curves]
    return curves + [replace(copy, weight=copy.weight / 2) for copy in copies]
