#!/usr/bin/env python3
"""Builds a source distribution, a wheel and a tarball for this system, in `dist/`.

    pip install -r scripts/dist-requirements.txt
    python scripts/make_dist.py

The wheel is built from the source distribution, which proves that one whole.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
DIST = PROJECT / "dist"
NAME = "stopwatch-tui"
# What the program prints, and where it goes under a prefix such as `~/.local`.
PRINTED = {
    "man": f"share/man/man1/{NAME}.1",
    "completions bash": f"share/bash-completion/completions/{NAME}",
    "completions fish": f"share/fish/vendor_completions.d/{NAME}.fish",
    "completions zsh": f"share/zsh/site-functions/_{NAME}",
    "completions powershell": f"share/powershell/{NAME}.ps1",
}


def build_wheel(profile: str, scratch: Path) -> Path:
    command = [sys.executable, "-m", "maturin", "build", "--sdist", "--locked"]
    command += ["--profile", profile, "--out", str(DIST)]
    if sys.platform == "linux":
        # Zig links against glibc 2.17, whichever this system has.
        command += ["--zig", "--compatibility", "manylinux2014"]
    variables = {**os.environ, "CARGO_ZIGBUILD_PYTHON_PATH": sys.executable}
    # A source distribution's files all have one date, so Cargo would take an old build for fresh.
    variables["CARGO_TARGET_DIR"] = str(scratch / "target")
    subprocess.run(command, cwd=PROJECT, env=variables, check=True)
    (wheel,) = DIST.glob("*.whl")
    return wheel


def build_tarball(wheel: Path, scratch: Path) -> None:
    """It holds the wheel's own binary."""
    _, version, _, _, platforms = wheel.stem.split("-")
    prefix = scratch / f"{NAME}-{version}-{platforms.split('.')[0]}"

    def put(place: str, content: bytes) -> Path:
        path = prefix / place
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    with zipfile.ZipFile(wheel) as archive:
        (member,) = (name for name in archive.namelist() if f".data/scripts/{NAME}" in name)
        binary = put(f"bin/{Path(member).name}", archive.read(member))
    binary.chmod(0o755)
    for arguments, place in PRINTED.items():
        put(place, subprocess.check_output([binary, *arguments.split()]))
    for name in ("README.md", "CHANGELOG.md", "LICENSE"):
        put(f"share/doc/{NAME}/{name}", (PROJECT / name).read_bytes())
    shutil.make_archive(str(DIST / prefix.name), "gztar", scratch, prefix.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--profile", default="release", help="`demo` is quicker to try things with")
    profile = parser.parse_args().profile
    for old in DIST.glob("stopwatch[-_]tui-*"):
        old.unlink()
    with tempfile.TemporaryDirectory() as scratch:
        build_tarball(build_wheel(profile, Path(scratch)), Path(scratch))
    print(*sorted(DIST.iterdir()), sep="\n")


if __name__ == "__main__":
    main()
