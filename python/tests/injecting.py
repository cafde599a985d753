"""Runs commands under `run --inject`, where neither the package nor the program can be found."""

import os
import re
import subprocess
import sys
from pathlib import Path

LOG = Path("stopwatch-runs/latest/metrics.jsonl")


def script(framework):
    return [sys.executable, Path(__file__).with_name("unedited") / f"{framework}_script.py"]


def inject(*command, flags=("--inject", "--patience", "3"), status=0, **variables):
    """Returns all that was printed."""
    binary = os.environ["STOPWATCH_BIN"]
    bare = {
        name: it for name, it in os.environ.items() if name not in ("PYTHONPATH", "STOPWATCH_BIN")
    }
    done = subprocess.run(
        [binary, "run", *flags, "--", *command],
        env=bare | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"} | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == status, done.stdout[-5000:] + done.stderr
    return done.stdout


def announced(output):
    [value] = re.findall(r"best weights: .*, \S+ (\S+), in", output)
    return float(value)
