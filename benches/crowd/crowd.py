#!/usr/bin/env python3
"""Measure the screen and `guard` on a folder of many runs: idle, and with one run logging.

    python crowd.py BINARY [--runs 10000] [--seconds 60] [--folder DIR]

Each run has 50 rows and a `config.json`. The live one logs 50 rows a second, every tenth with an
evaluation. It needs Linux, for `/proc`.
"""

from __future__ import annotations

import argparse
import fcntl
import json
import os
import pty
import random
import struct
import subprocess
import tempfile
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path

ROWS = 50
ROWS_A_SECOND = 50


def row(step: int, level: float, is_evaluated: bool) -> str:
    values = {"step": step, "loss": level + 1 / step + random.random() / 100, "lr": 0.001}
    return json.dumps(values | ({"val_loss": level + 1 / step} if is_evaluated else {})) + "\n"


def make_runs(folder: Path, count: int) -> None:
    for number in range(count):
        run, level = folder / f"run-{number:05}", random.random()
        run.mkdir(parents=True, exist_ok=True)
        rows = (row(step, level, step % 5 == 0) for step in range(1, ROWS + 1))
        (run / "metrics.jsonl").write_text("".join(rows))
        (run / "config.json").write_text(json.dumps({"lr": level, "width": 2 ** (number % 8)}))


def cpu_seconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def share_of_a_core(pid: int, seconds: float, log: Path | None = None) -> float:
    before, start = cpu_seconds(pid), time.monotonic()
    if log:
        first = len(log.read_text().splitlines()) + 1
        with log.open("a", buffering=1) as file:
            for count in range(int(seconds * ROWS_A_SECOND)):
                file.write(row(first + count, 0, count % 10 == 0))
                time.sleep(max(0, start + count / ROWS_A_SECOND - time.monotonic()))
    else:
        time.sleep(seconds)
    return (cpu_seconds(pid) - before) / (time.monotonic() - start)


def drain(terminal: int) -> None:
    with suppress(OSError):
        while os.read(terminal, 1 << 16):
            pass


def measure(name: str, command: list[str], folder: Path, seconds: float) -> None:
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 48, 160, 0, 0))
    threading.Thread(target=drain, args=[ours], daemon=True).start()
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        while share_of_a_core(process.pid, 2) > 0.1:
            pass
        loaded = cpu_seconds(process.pid)
        idle = share_of_a_core(process.pid, seconds)
        live = share_of_a_core(process.pid, seconds / 3, folder / "run-00007/metrics.jsonl")
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak = int(status.split("VmHWM:")[1].split()[0]) / 1024
        process.terminate()
    print(
        f"{name:<8}loading {loaded:.1f} CPU s, idle {idle:.2%}, one live {live:.1%}, {peak:.0f} MiB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--folder", type=Path, help="keep the runs here")
    args = parser.parse_args()
    random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        make_runs(folder, args.runs)
        measure("screen", [args.binary, str(folder)], folder, args.seconds)
        measure("guard", [args.binary, "guard", str(folder), "-p", "99999"], folder, args.seconds)


if __name__ == "__main__":
    main()
