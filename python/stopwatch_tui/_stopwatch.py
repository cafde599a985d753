"""The trainer's whole duty under the stop protocol."""

from __future__ import annotations

import copy
import secrets
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict
from weakref import WeakSet

from ._exit import declare_process, note_exit
from ._location import Location, for_bag
from ._log_file import LogFile
from ._old_stops import OldStops
from ._params import plain_params
from ._ranks import Ranks, is_importing_script
from ._stop import Mode, Point, Stop, StrPath, check_mode, read_stop
from ._throttle import Throttle

if TYPE_CHECKING:
    from typing_extensions import Unpack


_LOG_VERSION = 2

_open: WeakSet[Stopwatch] = WeakSet()


def open_watches() -> list[Stopwatch]:
    """This process's fits that have begun and not ended."""
    return list(_open)


class Facts(TypedDict, total=False):
    """What a fit may declare, so that the monitor need not guess it. None declares nothing."""

    resume: bool | None
    metric: str | None
    mode: Mode | None
    modes: Mapping[str, Mode] | None
    total_epochs: float | None
    total_steps: float | None
    params: Mapping[str, object] | None
    framework: str | None


class Stopwatch:
    """One fit: its log, and the stop file that ends it.

    `log` defaults to one of its own in `$STOPWATCH_LOG_DIR`, then `$STOPWATCH_LOG`, then
    `run.jsonl`. `facts` go in the log's start row. Making a Stopwatch removes old stop files. In a
    distributed job every rank makes one and calls it alike; only rank 0 writes.
    """

    def __init__(
        self,
        log: StrPath | Location | None = None,
        *,
        ranks: Ranks | None = None,
        **facts: Unpack[Facts],
    ) -> None:
        self.ranks = ranks or Ranks()
        self.stop: Stop | None = None
        """The stop that `should_stop` has seen."""
        self.id: str | None = None
        """Names the fit in the log and in its stop. Only the process that starts the fit has it."""
        self.bag_name: str | int | None = None
        self._is_trial = False
        self._facts: dict[str, Any] = {}
        self._learn(facts)
        is_leader = self.ranks.is_leader
        params = self._facts.get("params", {})
        self._location = log if isinstance(log, Location) else Location(log, params, is_leader)
        self._file = LogFile(self.path) if is_leader else None
        self._old_stops: OldStops | None = None
        self._throttle = Throttle()
        if self._file and not is_importing_script():
            self._begin()

    @property
    def path(self) -> Path:
        return self._location.log

    @property
    def stop_file(self) -> Path:
        return for_bag(self._location.stop_file, self.bag_name)

    @property
    def facts(self) -> Mapping[str, Any]:
        """What has been declared so far, as it was logged."""
        return dict(self._facts)

    def declare(self, **facts: Unpack[Facts]) -> None:
        """Adds to the start row what was not known at the start."""
        if news := self._learn(facts):
            self._start(news)

    def carry_on(self, **facts: Unpack[Facts]) -> None:
        """Says that the same run goes on after `end`, with its counter."""
        self._start(self._learn(facts))

    def bag(self, name: str | int) -> Stopwatch:
        """A bag or fold in the same log, which is judged and stopped on its own."""
        bag = copy.copy(self)
        bag.bag_name = name
        bag.stop = None
        if self._old_stops:
            self._old_stops.remove(bag.stop_file)
        return bag

    def trial(
        self,
        name: str | int,
        params: Mapping[str, object],
        *,
        total_epochs: float | None = None,
        total_steps: float | None = None,
    ) -> Stopwatch:
        """A bag that competes with the other trials under `--prune`.

        It has this fit's facts, and what it declares concerns it alone.
        """
        trial = self.bag(name)
        trial._is_trial = True
        trial._facts = {**self._facts, "params": {}}
        trial._learn({"params": params, "total_epochs": total_epochs, "total_steps": total_steps})
        trial._start(trial._facts)
        return trial

    def sibling(self, suffix: str) -> Path:
        """A path beside the log that is this run's, or this bag's, alone."""
        return for_bag(Path(f"{self.path}{suffix}"), self.bag_name)

    def log(self, values: Mapping[str, object] | None = None, /, **more: object) -> None:
        """Appends a row. Tensors and NumPy scalars become numbers; other objects, null."""
        if self._file and (self.id or not is_importing_script()):
            self._file.append(self._row({**values, **more} if values else more))

    def log_with_next(self, values: Mapping[str, object]) -> None:
        """As `log`, for a row that must not be judged without the event that follows it."""
        if self._file:
            self._file.defer(self._row(dict(values)))

    def checkpoint(
        self, path: StrPath, *, epoch: float | None = None, step: float | None = None
    ) -> None:
        """Tells the monitor where the weights of an evaluation are."""
        self._event("checkpoint", path=str(Path(path).absolute()), **Point(epoch, step).position)

    def reset(self) -> None:
        """Zeroes the patience counter and keeps the best, as after lowering the learning rate."""
        self._event("reset")

    def requested(self) -> Stop | None:
        """The stop on disk now. Neither acknowledged nor shared with other ranks."""
        if self._throttle.is_due():
            self._location.find_leaders()
            self._location.refresh()
        whole_file = self._location.stop_file
        if self.bag_name is None:
            return self._read(whole_file)
        stop = self._read(self.stop_file)
        if stop is None and (whole := self._read(whole_file)):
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
        """Says that this fit, bag or trial is over."""
        self._event("end")
        self._close()

    def __enter__(self) -> Stopwatch:
        return self

    def __exit__(self, _type: object, error: BaseException | None, _trace: object) -> None:
        if isinstance(error, SystemExit):
            note_exit(error)
        # A crash is no end: `guard` should stay for the job's restart.
        if error is None:
            self.end()
        else:
            self._close()

    def _begin(self) -> None:
        self.id = secrets.token_hex(6)  # Not from `random`, which trainers seed.
        self._old_stops = OldStops(self.stop_file)
        _open.add(self)
        self._start({"version": _LOG_VERSION, **self._facts, **declare_process(self.path)})

    def _close(self) -> None:
        _open.discard(self)
        # Other bags may be writing to the file, in other threads.
        if self._file and self.bag_name is None:
            self._file.close()

    def _read(self, path: Path) -> Stop | None:
        stop = read_stop(path, self.id)
        return None if stop and self._old_stops and path in self._old_stops else stop

    def _learn(self, facts: Facts) -> dict[str, object]:
        """Returns the facts that are news."""
        if unknown := facts.keys() - Facts.__annotations__.keys():
            raise TypeError(f"unexpected arguments: {', '.join(sorted(unknown))}")
        check_mode(facts.get("mode"))
        known: dict[str, object] = {
            **facts,
            "params": plain_params(facts.get("params") or {}) or None,
            "modes": facts.get("modes") or None,
        }
        news = {name: fact for name, fact in known.items() if fact is not None}
        news = {name: fact for name, fact in news.items() if fact != self._facts.get(name)}
        self._facts.update(news)
        return news

    def _start(self, facts: Mapping[str, object]) -> None:
        if self._file and self.id:
            owner = {"bag": self.bag_name} if self._is_trial else {}
            row = {"event": "start", "id": self.id, **owner, **facts, "time": _now()}
            # Without it, the rule's stop would name the fit before.
            self._file.append(row, is_vital=True)

    def _row(self, row: dict[str, object]) -> dict[str, object]:
        if self.bag_name is not None:
            row["bag"] = self.bag_name
        row.setdefault("time", _now())
        return row

    def _event(self, name: str, **fields: object) -> None:
        self.log(event=name, **fields)


def _now() -> float:
    # `round` goes through decimal text, and would take a tenth of a row's time.
    return time.time_ns() // 1_000_000 / 1000
