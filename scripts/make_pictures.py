#!/usr/bin/env python3
"""Make the README's pictures anew, from the real screen and the project's own logs.

Needs tmux, the DejaVu Sans Mono font, and `pip install pillow rich`.

    python scripts/make_pictures.py [BINARY]
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from terminal_picture import LIGHT, Terminal

PROJECT = Path(__file__).resolve().parent.parent
SIZE = (116, 32)
# The learning rate and the number of training examples of each run in the sweep.
SWEEP = [(0.004, 96), (0.012, 96), (0.04, 96), (0.012, 300), (0.02, 48)]


def save(image: Image.Image, name: str) -> None:
    image.quantize(128).save(PROJECT / "docs" / "img" / f"{name}.png", optimize=True)


def live(binary: str, folder: Path) -> None:
    terminal = Terminal([binary, "demo"], SIZE, folder)
    terminal.wait_for("17/20")
    save(terminal.picture(), "live")
    terminal.close()


def sweep(binary: str, folder: Path) -> None:
    for rate, examples in SWEEP:
        log = folder / "runs" / f"lr{rate}-n{examples}" / "log.jsonl"
        log.parent.mkdir(parents=True)
        settings = f"--seconds-per-epoch 0 --epochs 70 --learning-rate {rate} --examples {examples}"
        subprocess.check_output([binary, "demo-trainer", "--log", log, *settings.split()])
    terminal = Terminal([binary, "runs", "--patience", "40"], SIZE, folder)
    terminal.wait_for(f"of {len(SWEEP)}")
    save(terminal.picture(), "runs")
    terminal.close()


def what_if(binary: str) -> None:
    terminal = Terminal([binary, "demo_logs/diverging.jsonl"], SIZE, PROJECT)
    terminal.wait_for("best")
    terminal.press("y", "w", "j", "j")
    save(terminal.picture(LIGHT), "whatif")
    terminal.close()


def main() -> None:
    if len(sys.argv) < 2:
        subprocess.run(["cargo", "build", "--release"], cwd=PROJECT, check=True)
    built = PROJECT / "target" / "release" / "stopwatch-tui"
    binary = str(Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else built)
    with tempfile.TemporaryDirectory() as folder:
        live(binary, Path(folder))
        sweep(binary, Path(folder))
    what_if(binary)


if __name__ == "__main__":
    main()
