"""Whether an injected callback takes part in a fit, and its way out when it fails."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from _stopwatch_report import VARIABLE, report, report_error

from .._location import fixed_log
from .._process import Lock
from .._ranks import Ranks
from .._stopwatch import open_watches
from .roll_call import are_all_at

_INJECTED = ("keras", "lightning", "transformers", "ultralytics")

_log_in_use = threading.Lock()


class Attachment:
    def __init__(self, framework: str) -> None:
        self._framework = framework
        self._ranks = Ranks()
        self._is_live = False
        self._lock: Lock | None = None

    @property
    def is_live(self) -> bool:
        return self._is_live

    def begin(self, ranks: Ranks, *, has_own_callback: bool, notes: Iterable[str]) -> None:
        """All ranks call it together. `notes` are on what the script does of its own accord."""
        self._ranks = ranks
        self.end()  # A trainer that searches for a batch size begins again.
        if ranks.are_joined and not are_all_at("begin"):
            why = "some ranks have no callback; start every node's command under run --inject"
            return self._tell(("failed", f"{self._framework}: {why}"))
        is_watched = any(watch.facts.get("framework") not in _INJECTED for watch in open_watches())
        if ranks.share(has_own_callback or is_watched):
            return self._tell(("own", "the script uses stopwatch-tui itself, so nothing is added"))
        if not ranks.share(ranks.is_leader and self._take_log()):
            why = "another fit is using the log; to give each its own, pass --log FOLDER"
            return self._tell(("unwatched", f"{self._framework}: {why}"))
        self._is_live = True
        return self._tell(("attached", self._framework), *(("own", note) for note in notes))

    def end(self) -> None:
        self._is_live = False
        lock, self._lock = self._lock, None
        if lock:
            lock.release()
            _log_in_use.release()

    @contextmanager
    def careful(self) -> Iterator[None]:
        """A fault of ours ends the callback's part, and not the training."""
        try:
            yield
        except Exception as error:
            # Ranks that have not failed alike are waiting for this one inside the callback.
            if self._ranks.are_joined and not are_all_at("failure"):
                raise
            self._is_live = False
            report_error(self._framework, error)

    def _tell(self, *news: tuple[str, str]) -> None:
        for kind, words in news if self._ranks.is_leader else ():
            report(kind, words)

    def _take_log(self) -> bool:
        """Fits that wrote one log at the same time would be judged as one curve."""
        if fixed_log(None) is None:
            return True
        if not _log_in_use.acquire(blocking=False):
            return False
        lock = Lock(Path(os.environ[VARIABLE]).with_name("log.lock"))
        if not lock.take() and lock.is_held_elsewhere():
            _log_in_use.release()
            return False
        self._lock = lock
        return True

    def __reduce__(self) -> tuple[object, ...]:
        return Attachment, (self._framework,)
