"""The trainer's whole duty under the stop protocol."""

from __future__ import annotations

import copy
import os
import secrets
import socket
import time
from collections.abc import Mapping
from pathlib import Path

from ._log_file import LogFile
from ._ranks import Ranks
from ._stop import Stop, StrPath, clear_stops, for_bag, locate, read_stop


class Stopwatch:
    """One training run: its log, and the stop file that ends it.

    `log` defaults to `$STOPWATCH_LOG`, then `run.jsonl`. Making a Stopwatch removes old stop
    files. In a distributed job every rank makes one and calls it alike; only rank 0 writes.
    """

    def __init__(
        self,
        log: StrPath | None = None,
        *,
        ranks: Ranks | None = None,
        framework: str | None = None,
    ) -> None:
        self.path, self.stop_file = locate(log)
        # Not from `random`, which trainers seed.
        self.id = secrets.token_hex(6)
        """Names this fit in the log. A stop by the rule names the fit that it is for."""
        self.ranks = ranks or Ranks()
        self.stop: Stop | None = None
        """The stop that `should_stop` has seen."""
        self._file = LogFile(self.path) if self.ranks.is_leader else None
        self._bag: str | int | None = None
        self._run_stop_file: Path | None = None
        if self._file:
            clear_stops(self.stop_file)
        declared = {"framework": framework} if framework else {}
        self._event("start", id=self.id, **declared, pid=os.getpid(), host=socket.gethostname())

    def bag(self, name: str | int) -> Stopwatch:
        """A bag, fold or trial in the same log, which is judged and stopped on its own."""
        bag = copy.copy(self)
        bag._bag = name
        bag._run_stop_file = self._run_stop_file or self.stop_file
        bag.stop_file = for_bag(bag._run_stop_file, name)
        bag.stop = None
        return bag

    def sibling(self, suffix: str) -> Path:
        """A path beside the log that is this run's, or this bag's, alone."""
        path = Path(f"{self.path}{suffix}")
        return path if self._bag is None else for_bag(path, self._bag)

    def log(self, values: Mapping[str, object] | None = None, /, **more: object) -> None:
        """Appends a row. Tensors and NumPy scalars become numbers; other objects, null."""
        if self._file:
            row = {**(values or {}), **more}
            if self._bag is not None:
                row["bag"] = self._bag
            row.setdefault("time", round(time.time(), 3))
            self._file.append(row)

    def checkpoint(
        self, path: StrPath, *, epoch: float | None = None, step: float | None = None
    ) -> None:
        """Tells the monitor where the weights of an evaluation are."""
        self._event("checkpoint", path=str(Path(path).absolute()), **position(epoch, step))

    def reset(self) -> None:
        """Zeroes the patience counter and keeps the best, as after lowering the learning rate."""
        self._event("reset")

    def requested(self) -> Stop | None:
        """The stop on disk now. Neither acknowledged nor shared with other ranks."""
        stop = read_stop(self.stop_file, self.id)
        if (
            stop is None
            and self._run_stop_file
            and (whole := read_stop(self._run_stop_file, self.id))
        ):
            # The points in the run's stop file are not this bag's.
            return Stop(whole.reason, whole.metric, whole.mode)
        return stop

    def should_stop(self) -> bool:
        """Whether to leave the loop. The first yes is acknowledged in the log, and is final.

        All ranks must call it together, and all get the same answer.
        """
        if self.stop is None:
            looks = self._file is not None or not self.ranks.are_joined
            self.stop = self.ranks.share(self.requested() if looks else None)
            if self.stop:
                self._event("stopped")
        return self.stop is not None

    def end(self) -> None:
        """Says that training is over, and closes the log."""
        self._event("end")
        if self._file:
            self._file.close()

    def __enter__(self) -> Stopwatch:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # A crash is no end: `guard` should stay for the job's restart.
        if error_type is None:
            self.end()
        elif self._file:
            self._file.close()

    def _event(self, name: str, **fields: object) -> None:
        self.log(event=name, **fields)


def position(epoch: float | None, step: float | None) -> dict[str, float]:
    """The fields that place a row in its run."""
    return {name: n for name, n in (("epoch", epoch), ("step", step)) if n is not None}
