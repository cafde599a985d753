"""The optimizer's learning rate, by which `--auto` tells a plateau before a cut from the end."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress


class Rate:
    """A rate that nothing can move is left out, or `--auto` would wait for it to come down."""

    def __init__(self, read: Callable[[], float], may_move: Callable[[], bool]) -> None:
        self._read = read
        self._may_move = may_move
        self._first: float | None = None
        self._has_moved = False

    def values(self) -> dict[str, object]:
        """What to log beside an evaluation."""
        # An optimizer need not have a rate, and that must not end a training.
        with suppress(Exception):
            rate = float(self._read())
            self._first = rate if self._first is None else self._first
            self._has_moved |= rate != self._first
            if self._has_moved or self._may_move():
                return {"learning_rate": rate}
        return {}


def has_foreign(callbacks: Iterable[object], framework: str) -> bool:
    """Whether any runs code that is neither the framework's nor ours, and so may set the rate."""
    kinds = [type(callback) for callback in callbacks]
    return any(
        kind.__name__ == "LambdaCallback"
        or kind.__module__.partition(".")[0] not in (framework, __package__)
        for kind in kinds
    )
