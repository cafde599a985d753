"""Keeps a look at the file system out of most turns of a fast loop."""

import math
import time

SECONDS = 1.0


class Throttle:
    def __init__(self) -> None:
        self._last = -math.inf

    def is_due(self) -> bool:
        """True at the first call, and then at most once a second."""
        now = time.monotonic()
        # A copy may have been sent to a host whose clock is behind.
        if 0 <= now - self._last < SECONDS:
            return False
        self._last = now
        return True
