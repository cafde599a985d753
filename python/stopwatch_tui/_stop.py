"""Stop files: where they are and what they say."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Union

Mode = Literal["min", "max"]
StrPath = Union[str, "os.PathLike[str]"]


def check_mode(mode: object) -> None:
    if mode not in (None, "min", "max"):
        raise ValueError(f'mode must be "min" or "max", not {mode!r}')


@dataclass(frozen=True)
class Point:
    """One evaluation of a series. What is unknown is None."""

    epoch: float | None = None
    step: float | None = None
    value: float | None = None
    checkpoint: str | None = None

    @classmethod
    def from_json(cls, fields: Any) -> Point | None:
        if not isinstance(fields, dict):
            return None
        epoch, step, value = (_number(fields.get(name)) for name in ("epoch", "step", "value"))
        if epoch is None and step is None:
            return None
        return cls(epoch, step, value, fields.get("checkpoint"))

    def is_after(self, other: Point) -> bool:
        """Compares by the coordinates that both points have."""
        for mine, theirs in ((self.epoch, other.epoch), (self.step, other.step)):
            if mine is not None and theirs is not None and mine != theirs:
                return mine > theirs
        return False

    def is_at(self, other: Point) -> bool:
        return not (self.is_after(other) or other.is_after(self))

    @property
    def position(self) -> dict[str, float]:
        """The fields that place a row in its run."""
        coordinates = {"epoch": self.epoch, "step": self.step}
        return {name: n for name, n in coordinates.items() if n is not None}

    def __str__(self) -> str:
        return ", ".join(f"{name} {n:.12g}" for name, n in self.position.items())


@dataclass(frozen=True)
class Stop:
    """A request to stop. A file made by `touch`, or holding other text, gives the defaults."""

    reason: str = "manual"
    """Or `patience`, `auto`, `pruned`, `target` or `diverged`."""
    metric: str | None = None
    mode: Mode | None = None
    at: Point | None = None
    best: Point | None = None
    optimum: Point | None = None
    min_delta: float = 0
    min_delta_rel: float = 0
    """With `min_delta`, the gain that the rule asks of a new best."""
    start_from: int = 0
    """How many evaluations the rule ignored at the start."""


def read_stop(path: Path, fit_id: str | None) -> Stop | None:
    """The stop that `path` asks for; None if there is no such file, or it is for another fit.

    A process that does not know the fit's id takes any stop for its own.
    """
    # Polled every step: `access` answers without the cost of an exception.
    if not os.access(path, os.F_OK):
        return None
    try:
        fields = json.loads(path.read_bytes())
    except FileNotFoundError:  # Cancelled just now.
        return None
    except (OSError, ValueError):
        return Stop()
    if not isinstance(fields, dict):
        return Stop()
    if fit_id and fields.get("id") not in (None, fit_id):
        return None
    rule = fields["rule"] if isinstance(fields.get("rule"), dict) else {}
    return Stop(
        reason=str(fields.get("reason", "manual")),
        metric=fields["metric"] if isinstance(fields.get("metric"), str) else None,
        mode=fields["mode"] if fields.get("mode") in ("min", "max") else None,
        at=Point.from_json(fields.get("at")),
        best=Point.from_json(fields.get("best")),
        optimum=Point.from_json(fields.get("optimum")),
        min_delta=_number(rule.get("min_delta")) or 0,
        min_delta_rel=_number(rule.get("min_delta_rel")) or 0,
        start_from=int(_number(rule.get("start_from")) or 0),
    )


def _number(field: object) -> float | None:
    return field if isinstance(field, (int, float)) else None
