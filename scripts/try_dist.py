#!/usr/bin/env python3
"""Installs what `make_dist.py` built in each documented way, and has it stop a real trainer.

Nothing but the installed files is on `PATH`, so there is no Rust.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path

from make_dist import DIST, NAME, PRINTED, PROJECT

OLDEST_GLIBC = (2, 17)
TOOLS = Path(sysconfig.get_path("scripts"))
BIN = TOOLS.name

Command = list[str | Path]


def call(folder: Path, *command: str | Path) -> str:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["PATH"] = str(folder / BIN)
    for name in ("PIPX_HOME", "PIPX_MAN_DIR", "UV_CACHE_DIR", "UV_TOOL_DIR"):
        variables[name] = str(folder / name.lower())
    variables["PIPX_BIN_DIR"] = variables["PATH"]
    return subprocess.check_output(
        command, cwd=folder, env=variables, stdin=subprocess.DEVNULL, encoding="utf-8", timeout=600
    )


def by_pip(folder: Path, wheel: Path) -> Command:
    call(folder, sys.executable, "-m", "venv", ".")
    python = folder / BIN / "python"
    call(folder, python, "-m", "pip", "install", "--no-index", wheel)
    call(folder, python, "-c", "from stopwatch_tui import BestWeights, Stopwatch")
    return [folder / BIN / NAME]


def by_uvx(_: Path, wheel: Path) -> Command:
    return [TOOLS / "uvx", "--offline", "--python", sys.executable, "--from", wheel, NAME]


def by_pipx(folder: Path, wheel: Path) -> Command:
    call(folder, TOOLS / "pipx", "install", "--python", sys.executable, wheel)
    return [folder / BIN / NAME]


def by_tarball(folder: Path, _: Path) -> Command:
    (tarball,) = DIST.glob(f"{NAME}-*.tar.gz")
    shutil.unpack_archive(tarball, folder)
    (prefix,) = folder.iterdir()
    for place in PRINTED.values():
        assert "patience" in (prefix / place).read_text("utf-8"), place
    (binary,) = (prefix / "bin").iterdir()
    if sys.platform == "linux":
        check_symbols(binary)
    return [binary]


def check_symbols(binary: Path) -> None:
    needs = subprocess.check_output(["readelf", "--version-info", binary], text=True)
    versions = re.findall(r"GLIBC_([\d.]+)", needs)
    newest = max(tuple(map(int, version.split("."))) for version in versions)
    assert newest <= OLDEST_GLIBC, f"it needs glibc {newest}"


def check_stop(folder: Path, program: Command) -> None:
    trainer = PROJECT / "examples" / "train.py"
    call(folder, *program, "run", "--patience", "3", "--", sys.executable, trainer)
    log = min(folder.glob("stopwatch-runs/*/metrics.jsonl"))
    verdict = json.loads(call(folder, *program, "check", "--json", log))
    assert (verdict["stop"]["reason"], verdict["ended"]["how"]) == ("patience", "stopped"), verdict
    assert Path(verdict["best"]["checkpoint"]).is_file(), verdict


def check_injection(folder: Path, program: Command) -> None:
    """The binary carries the package, for a Python that lacks it."""
    call(folder, *program, "run", "--inject", "--", sys.executable, "-c", "import stopwatch_tui")


def main() -> None:
    (wheel,) = DIST.glob("*.whl")
    ways: list[Callable[[Path, Path], Command]] = [by_pip, by_uvx, by_pipx, by_tarball]
    for install in ways:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            program = install(folder, wheel)
            check_stop(folder, program)
            check_injection(folder, program)
        print(f"{install.__name__}: passed", flush=True)


if __name__ == "__main__":
    main()
