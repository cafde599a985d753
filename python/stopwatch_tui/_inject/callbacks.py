"""What makes a framework's callback fit to be put into a script that did not ask for it."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from .._best_weights import KeepOptions
from .attachment import Attachment

LEAVING_THE_WEIGHTS: KeepOptions = {"restore": False, "spare_bytes": 0}
"""For a script that loads its own best."""


def careful(begin: str, *hooks: str) -> Callable[[Any], Any]:
    """Decorates a subclass: its hooks never raise, and do nothing unless its `attachment` is live.

    Its `admit` comes before each `begin`, with the same arguments. `hooks` names those that do not
    start with `on_`.
    """

    def decorate(kind: Any) -> Any:
        ours = (base for base in kind.__mro__ if base.__module__.startswith("stopwatch_tui."))
        named = (name for base in ours for name in vars(base) if name.startswith("on_"))
        for name in {*hooks, *named}:
            setattr(kind, name, _careful(getattr(kind, name), is_begin=name == begin))
        return kind

    return decorate


def _careful(hook: Callable[..., None], *, is_begin: bool) -> Callable[..., None]:
    @wraps(hook)
    def careful_hook(callback: Any, /, *args: Any, **kwargs: Any) -> None:
        attachment: Attachment = callback.attachment
        if is_begin or attachment.is_live:
            with attachment.careful():
                if is_begin:
                    callback.admit(*args)
                if attachment.is_live:
                    hook(callback, *args, **kwargs)

    return careful_hook


class _Kept:
    def __init__(self) -> None:
        self.callback: Any = None
        self.options: KeepOptions | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return _Kept, ()


def callback_of(
    owner: object, make: Callable[..., Any], options: KeepOptions, attachment: Attachment
) -> Any:
    """The same one each time, so that calls in a loop are one run. It goes when `owner` does."""
    kept = vars(owner).setdefault("_stopwatch", _Kept())
    if kept.options != options:
        kept.callback, kept.options = make(**options), options
    kept.callback.attachment = attachment
    return kept.callback


def own_stopping(name: str, patience: object) -> str:
    return f"the script's own {name} (patience {patience}) stays in force, and may stop it first"
