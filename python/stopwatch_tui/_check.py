"""Asks the `stopwatch-tui` program, the one place that knows metric names and the rule."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._log_file import encode
from ._messages import say
from ._stop import Mode, Point, Stop, check_mode

Verdict = dict[str, Any]
_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Preference:
    """What the code said "best" means. Where it said nothing, the monitor decides."""

    metric: str | None = None
    mode: Mode | None = None

    def __post_init__(self) -> None:
        check_mode(self.mode)

    def settle(self, stop: Stop | None = None, guards: Preference | None = None) -> Preference:
        """Fills the gaps from the stop, the guard's rule, then the flags that `run` was given."""
        metric, mode = self.metric, self.mode
        exported_mode: Any = os.environ.get("STOPWATCH_MODE") or None
        sources = [(os.environ.get("STOPWATCH_METRIC") or None, exported_mode)]
        if guards:
            sources.insert(0, (guards.metric, guards.mode))
        if stop and stop.metric:
            sources.insert(0, (stop.metric, stop.mode))
        for their_metric, their_mode in sources:
            metric = metric or their_metric
            if metric == their_metric:
                mode = mode or their_mode
        return Preference(metric, mode)

    def best_in(self, stop: Stop | None) -> Point | None:
        """The stop's best point, unless it is the best of another series."""
        return stop.best if stop and self.metric in (None, stop.metric) else None


def check(log: Path, preference: Preference) -> Verdict | None:
    """The output of `check --json`, or None after saying why there is none."""
    arguments = [str(log), "--json"]
    if preference.metric:
        arguments.append(f"--metric={preference.metric}")
    if preference.mode:
        arguments.append(f"--mode={preference.mode}")
    return _ask("check", *arguments)


def live_guard(log: Path) -> dict[str, Any] | None:
    """The output of `rule`: None if no guard is alive."""
    return _ask("rule", str(log))


def check_row(values: Mapping[str, float], preference: Preference) -> Verdict | None:
    """The verdict on one row: what its names mean, without reading a log that may be huge."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            log = Path(folder, "metrics.jsonl")
            log.write_text(f"{encode({**values, 'step': 1})}\n")
            return check(log, preference)
    except OSError as error:
        say(f"cannot run `check`: {error}")
        return None


def _ask(command: str, *arguments: str) -> dict[str, Any] | None:
    try:
        done = subprocess.run(
            [_program(), command, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=_TIMEOUT_SECONDS,
        )
        answer: dict[str, Any] | None = json.loads(done.stdout)
    except subprocess.CalledProcessError as error:
        say(f"`{command}` failed: {error.stderr.decode(errors='replace').strip()}")
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        say(f"cannot run `{command}` (STOPWATCH_BIN may name the program): {error}")
    else:
        return answer
    return None


def _program() -> str:
    # pip puts it beside the interpreter, which is not on PATH in an environment never activated.
    beside = shutil.which("stopwatch-tui", path=sysconfig.get_path("scripts"))
    return os.environ.get("STOPWATCH_BIN") or beside or "stopwatch-tui"
