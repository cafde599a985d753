#!/usr/bin/env python3
"""Would a job be stopped wrongly if its log misleads? Exits 1 if a goal is missed.

Each misleading log is cut where a plain counter first runs out of patience, and at later lines,
while the true curve still improves. `check --exit-code` must never say stop there. The same curves,
logged plainly, must be stopped on time.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kinds import KINDS, PLAIN, Lines, Points, plain

PATIENCE, GRACE = 4, 4


def until_tripped(lines: Lines, late: int = 0) -> str | None:
    """The log up to where a naive reader's counter is `late` past the patience."""
    text, best, wait = "", float("inf"), 0
    for line, value in lines:
        text += line + "\n"
        if value is not None:
            best, wait = (value, 0) if value < best else (best, wait + 1)
        if wait >= PATIENCE + late:
            return text
    return None


def says_stop(binary: str, text: str) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".log") as log:
        log.write(text)
        log.flush()
        done = subprocess.run(
            [binary, "check", log.name, f"-p{PATIENCE}", "--exit-code"],
            capture_output=True,
            text=True,
        )
    if done.returncode not in (0, 3):
        sys.exit(f"check exits {done.returncode}: {done.stderr.strip()}")
    return done.returncode == 3


def cuts(kind: Callable[[Points], Lines], points: Points) -> list[str]:
    """The log where a naive reader first trips, and at up to eight later lines."""
    if not (first := until_tripped(kind(points))):
        return []
    lines, start = [line + "\n" for line, _ in kind(points)], first.count("\n")
    return [
        "".join(lines[:end]) for end in range(start, len(lines) + 1, (len(lines) - start) // 8 + 1)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument(
        "--data", type=Path, required=True, help="JSON lines with mode, train and values"
    )
    options = parser.parse_args()
    curves = [json.loads(line) for line in options.data.read_text().splitlines()]
    losses = [
        c
        for c in curves
        if c["mode"] == "min" and c["train"] and all(v and v > 0 for v in c["train"] + c["values"])
    ]
    cases: list[tuple[str, list[str]]] = []
    for curve in losses:
        points = list(zip(curve["train"], curve["values"]))[:500]
        for form in PLAIN:
            ends = [
                text for late in range(GRACE + 1) if (text := until_tripped(form(points), late))
            ]
            cases += [("on time", ends[:1]), ("at last", ends if len(ends) > GRACE else [])]
        # Only a run that is plainly still learning: there a stop is wrong beyond argument.
        start = points[:12]
        if (
            not until_tripped(plain(start))
            and start[3][1] < 0.95 * start[0][1]
            and start[-1][1] < 0.95 * start[3][1]
        ):
            cases += [(kind.__name__, cuts(kind, start)) for kind in KINDS]
    logs = [(name, texts) for name, texts in cases if texts]
    with ThreadPoolExecutor(2) as pool:
        answers = list(
            pool.map(lambda case: any(says_stop(options.binary, text) for text in case[1]), logs)
        )
    tried, stopped = (
        Counter(name for name, _ in logs),
        Counter(name for (name, _), stops in zip(logs, answers) if stops),
    )
    on_time, at_last = (stopped.pop(name, 0) / tried.pop(name) for name in ("on time", "at last"))
    for name, count in tried.items():
        print(f"{name}: {stopped[name]} of {count} stopped wrongly")
    wrong = stopped.total() / tried.total()
    print(
        f"misleading logs: {wrong:.1%} of {tried.total()} stopped wrongly (at most 2%);"
        f" plain logs: {on_time:.1%} stopped on time (97%), {at_last:.1%} within {GRACE} more (99%)"
    )
    return not (wrong <= 0.02 and on_time >= 0.97 and at_last >= 0.99)


if __name__ == "__main__":
    sys.exit(main())
