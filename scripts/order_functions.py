#!/usr/bin/env python3
"""Writes `function-order.ld` from the functions that the screen runs. Needs valgrind and tmux.

    CARGO_PROFILE_RELEASE_STRIP=none cargo build --release
    python scripts/order_functions.py target/release/stopwatch-tui

A list that is out of date costs only memory.
"""

from __future__ import annotations

import json
import re
import sys
import tempfile
import time
from pathlib import Path

from terminal_picture import Terminal

TRACE = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]


def traced(binary: Path, folder: Path) -> str:
    with (folder / "run.jsonl").open("w") as log:
        for step in range(1, 1001):
            row = {"step": step, "epoch": step // 50, "time": 1.7e9 + step, "loss": 1 / step}
            evaluation = {"val_loss": 1 / step + step / 1e5} if step % 50 == 0 else {}
            print(json.dumps({**row, "lr": 0.001, **evaluation}), file=log)
    command = [*TRACE, "--callgrind-out-file=trace", str(binary), "run.jsonl"]
    terminal = Terminal(["sh", "-c", '"$@"; touch done; sleep 9', "-", *command], (160, 48), folder)
    terminal.wait_for("patience")
    with (folder / "run.jsonl").open("a") as log:
        print(json.dumps({"step": 1001, "loss": 0.001, "val_loss": 0.005}), file=log)
    terminal.wait_for("1,001")
    time.sleep(3)  # For the machine's first readings.
    terminal.press("q")
    while not (folder / "done").exists():
        time.sleep(0.1)
    terminal.close()
    return (folder / "trace").read_text()


def pattern(symbol: str) -> str:
    """Without the hashes, which change with each build."""
    return re.sub(r"Cs\w*?_", "C*_", re.sub(r"(17h[0-9a-f]{16}E)?(\.\w+)*('\d+)?$", "", symbol))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        trace = traced(Path(sys.argv[1]).resolve(), Path(folder))
    symbols = re.findall(r"^fn=(_(?:ZN|R).*)$", trace, re.MULTILINE)
    sections = "".join(f".text*.{name}*\n" for name in sorted(set(map(pattern, symbols))))
    Path(__file__).with_name("function-order.ld").write_text(
        "/* Made by order_functions.py. */\n"
        f"SECTIONS {{ .text.screen : {{ *(\n{sections}) }} }} INSERT BEFORE .text;\n"
    )


if __name__ == "__main__":
    main()
