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


def save(image: Image.Image, name: str) -> None:
    image.quantize(128).save(PROJECT / "docs" / "img" / f"{name}.png", optimize=True)


def live(binary: str, folder: Path) -> None:
    trainer = [binary, "demo-trainer", "--seconds-per-epoch", "0.8", "--learning-rate", "0.012"]
    command = [binary, "run", "--auto", "--", *trainer]
    terminal = Terminal(command, SIZE, folder)
    terminal.wait_for("epoch 19 ·")
    terminal.press("o")
    save(terminal.picture(), "live")
    terminal.wait_for("press any key to stay")
    terminal.close()


def sweep(binary: str, folder: Path) -> None:
    command = [binary, "run", "--log", "runs/", "--prune", "--", str(PROJECT / "examples/sweep.sh")]
    terminal = Terminal(command, SIZE, folder)
    terminal.wait_for("press any key to stay")
    terminal.press("b")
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
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        live(binary, Path(folder))
        sweep(binary, Path(folder))
    what_if(binary)


if __name__ == "__main__":
    main()
