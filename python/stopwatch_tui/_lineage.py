"""Which earlier fit a resume continues, when its checkpoint does not say.

A folder may hold folds, re-runs and other jobs. Taking another's weights would hand back the wrong
model, and taking none loses nothing that is on disk, so a doubt is left standing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ._earlier import EarlierFit
from ._stop import Point


def predecessors(
    fits: Sequence[EarlierFit], at: Point, command: frozenset[int], mark: int | None
) -> list[EarlierFit]:
    """Those of `fits` that are likeliest to have made a checkpoint at `at`. Several is a doubt.

    `mark` is a fingerprint of the resumed weights, where the trainer can take one.
    """
    parents = {fit.parent for fit in fits}
    fits = [fit for fit in fits if not fit.is_running and not _is_another_branch(fit, at)]
    left = [fit for fit in fits if mark in fit.marks] or [
        fit for fit in fits if _reaches(fit, at) and (fit.kept is None or mark is None)
    ]
    # Of another job's finished fits, only a checkpoint from its end is likely to be taken up.
    left = [fit for fit in left if not fit.kept or fit.command <= command or _ends_at(fit, at)]
    left = _best(left, lambda fit: len(fit.command & command) - len(fit.command - command))
    left = _best(left, lambda fit: not fit.kept or fit.command <= command)
    left = [fit for fit in left if not any(_displaces(other, fit, at) for other in left)]
    left = _best(left, lambda fit: bool(fit.reached))
    # A second phase, or more epochs, for the fit that finished last.
    ending_here = [fit for fit in left if _ends_at(fit, at)]
    ending_here = _best(ending_here, lambda fit: fit.place.name not in parents)
    if ending_here and ending_here == [max(left, key=lambda fit: fit.began)]:
        return ending_here
    return left


def latest_attempt(
    fits: Sequence[EarlierFit], fit: EarlierFit, at: Point, command: frozenset[int]
) -> EarlierFit:
    """`fit`, or the same job's last resume from its checkpoint, cut off before it made another."""
    while attempts := [
        other
        for other in fits
        if (other.parent, other.own_command, other.kept) == (fit.place.name, command, None)
        and other.resumed_at == at
        and not other.is_running
    ]:
        fit = max(attempts, key=lambda attempt: attempt.began)
    return fit


def _best(fits: list[EarlierFit], score: Callable[[EarlierFit], int]) -> list[EarlierFit]:
    highest = max(map(score, fits), default=0)
    return [fit for fit in fits if score(fit) == highest]


def _is_another_branch(fit: EarlierFit, at: Point) -> bool:
    """It went on from the same checkpoint, or a later one, and has had its result."""
    return bool(fit.kept and fit.resumed_at and not at.is_after(fit.resumed_at))


def _reaches(fit: EarlierFit, at: Point) -> bool:
    """A checkpoint may be newer than the last evaluation, by up to the gap between two."""
    if not fit.reached:
        return True
    limit = {}
    for name in at.position:
        seen = [0, *(point.position[name] for point, _ in fit.reached if name in point.position)]
        if len(seen) > 1:
            limit[name] = max(seen) + max(1, *(b - a for a, b in zip(seen, seen[1:])))
    return not at.is_after(Point(limit.get("epoch"), limit.get("step")))


def _ends_at(fit: EarlierFit, at: Point) -> bool:
    """It finished just here, or on the weights from here."""
    if not (fit.kept and fit.reached):
        return False
    return any(end.position and at.is_at(end) for end in (fit.reached[-1][0], fit.kept))


def _displaces(later: EarlierFit, fit: EarlierFit, at: Point) -> bool:
    """Whether `later` came after `fit`, not beside it, and has made the newer checkpoints."""
    if later is fit or later.began < fit.last_seen:
        return False
    if not later.reached:  # The next fold, or a launch that failed at once.
        return bool(fit.kept) and not _ends_at(fit, at)
    if later.kept and later.parent != fit.place.name:  # A re-run, unless it is the next fold.
        return bool(fit.kept) and later.process != fit.process
    return True
