"""Reads the call stack, for what a framework's `fit` knows and does not tell its callbacks."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Mapping
from types import FrameType
from typing import Any


def variables_of(function: str, *names: str) -> Mapping[str, Any]:
    """The variables of the nearest caller of this name that has all of `names`; else none."""
    for frame in _frames():
        if frame.f_code.co_name == function and all(name in frame.f_locals for name in names):
            return dict(frame.f_locals)
    return {}


def call_site() -> list[tuple[object, ...]]:
    """Equal for calls from one loop; not for another line, or a notebook's cell run again."""
    return [(frame.f_code, id(frame.f_code), frame.f_lineno) for frame in _frames()]


def _frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame
