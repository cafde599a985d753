"""Tells calls of `fit` in a loop, which are one run, from folds and phases, which are not."""

from __future__ import annotations

from ._callers import call_site
from ._messages import say


class Same:
    """Equal only for the very same object, whatever that makes of `==`."""

    def __init__(self, thing: object) -> None:
        self._thing = thing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and other._thing is self._thing


class Loop:
    def __init__(self) -> None:
        self._site: object = None
        self._left: object = None
        self._calls = 0
        self._is_stopped = False

    @property
    def is_repeating(self) -> bool:
        return self._calls > 1

    def begin(self, model: object) -> bool:
        """Whether this call carries on the last: from the same line, on the model as it was left.

        A stop then stands, or the loop would never end. But a call that was stopped all by itself
        is taken for a phase, as in `for rate in rates: fit(epochs=1000)`, and the next is new.
        """
        site, left, self._left = call_site(), self._left, None
        was_a_phase = self._is_stopped and not self.is_repeating
        carries_on = site == self._site and (model,) == left and not was_a_phase
        if carries_on and self._is_stopped:
            say("this run has been stopped, so this call leaves at its first batch")
        self._site = site
        self._calls = self._calls + 1 if carries_on else 1
        return carries_on

    def end(self, model: object, is_stopped: bool) -> None:
        """`model` is anything that compares equal for as long as the model is left alone."""
        self._left = (model,)
        self._is_stopped = is_stopped

    def __reduce__(self) -> tuple[object, ...]:
        # Code cannot be pickled, and a callback's copy is in no loop.
        return Loop, ()
