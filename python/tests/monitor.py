"""The monitor's side of a test: the real binary, or stop files written by hand."""

import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from sweep_job import EPOCHS, GRID, winner

LOG = Path("run.jsonl")
STOP_FILE = Path("run.jsonl.stop")
FOR_EVER = 1_000_000
"""More epochs or rounds than a test could wait for: only a stop ends such a job."""


@contextmanager
def guard(*flags, log=LOG):
    """Guards the log while the block trains. A guard stays for as long as the trainer's process."""
    command = [os.environ["STOPWATCH_BIN"], "guard", log, *flags]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("watching") for line in process.stderr)
            yield process
            assert process.poll() in (None, 0), process.stderr.read()
        finally:
            process.kill()


def start_job(code, *arguments, **variables):
    """A script in a process of its own, with pipes to hold it and hear from it."""
    script = Path("job.py")
    code = f"from plain_job import *\n{code}"
    if not script.exists() or script.read_text() != code:
        script.write_text(code)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        [sys.executable, script, *arguments], env=os.environ | variables, **pipes
    )


def run_job(code, *arguments, **variables):
    """Its exit status."""
    with start_job(code, *arguments, **variables) as job:
        return job.wait()


def run(flags, *python_arguments):
    """Runs Python under `stopwatch-tui run`, and returns the log's path and what was printed."""
    command = [os.environ["STOPWATCH_BIN"], "run", *flags, "--", sys.executable, *python_arguments]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            process.wait(timeout=300)
        finally:
            process.kill()
    folder = max(Path("stopwatch-runs").iterdir())
    output = (folder / "stopwatch-output.log").read_text()
    assert process.returncode == 0, output
    return folder / "metrics.jsonl", output


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def write_stop(metric, mode="min", path=STOP_FILE, min_delta=0, reason="patience", **best):
    stop = {"version": 1, "reason": reason, "metric": metric, "mode": mode, "best": best}
    stop["rule"] = {"min_delta": min_delta}
    Path(path).write_text(json.dumps(stop))


def read_stop(path=STOP_FILE):
    return json.loads(Path(path).read_text())


def rows(log=LOG):
    return [json.loads(line) for line in Path(log).read_text().splitlines()]


def events(log=LOG):
    """Without checkpoints, exits, and the start rows that only add to the first."""
    found = [row for row in rows(log) if row.get("event") not in (None, "checkpoint", "exit")]
    return [row["event"] for row in found if row["event"] != "start" or "pid" in row]


def exits(log=LOG):
    return [row for row in rows(log) if row.get("event") == "exit"]


def declared(log=LOG):
    """Each fit's start rows, merged."""
    fits = {}
    for row in rows(log):
        if row.get("event") == "start" and "bag" not in row:
            fits.setdefault(row["id"], {}).update(row)
    return list(fits.values())


def trials(log=LOG):
    """Each trial's start rows, merged, by its name."""
    found = {}
    for row in rows(log):
        if row.get("event") == "start" and "bag" in row:
            found.setdefault(row["bag"], {}).update(row)
    return found


def verdicts(log=LOG):
    """What `check` makes of each run, in the order in which they began."""
    command = [os.environ["STOPWATCH_BIN"], "check", log, "--json"]
    return json.loads(subprocess.check_output(command))["runs"]


def series(metric, by="step", log=LOG, bag=None):
    """The logged values by position."""
    return {
        row[by]: row[metric]
        for row in rows(log)
        if row.get(metric) is not None and row.get("bag") == bag
    }


def best_at_stop(metric, patience, by="step", log=LOG):
    """The position and value of the best evaluation, once the stop is checked against the log.

    That is the stop's best, unless one that came while the stop was on its way beat it.
    """
    stop = read_stop(f"{log}.stop")
    assert (stop["reason"], stop["metric"]) == ("patience", metric)
    judged = {at: value for at, value in series(metric, by, log).items() if at <= stop["at"][by]}
    best = min(judged, key=judged.get)
    assert stop["best"][by] == best
    assert sum(at > best for at in judged) >= patience
    assert events(log)[-2:] == ["stopped", "end"]
    return logged_best(metric, by, log)


def logged_best(metric, by="step", log=LOG):
    return min(series(metric, by, log).items(), key=lambda point: point[1])


def assert_pruned_well(logs, metric="val_loss"):
    """The logs of `sweep_job`'s grid hold its winner, unstopped, and far fewer evaluations."""
    params, value = winner()
    runs = [run for log in logs for run in verdicts(log)]
    assert len(runs) == len(GRID)
    best = min(runs, key=lambda run: run["best"]["value"])
    assert (best["params"], best["best"]["value"], best["evaluations"]) == (params, value, EPOCHS)
    stops = [stop for log in logs for stop in log.parent.glob(f"{log.name}.stop*")]
    assert {read_stop(stop)["reason"] for stop in stops} == {"pruned"}
    cost = sum(metric in row for log in logs for row in rows(log))
    print(f"{cost} of {len(GRID) * EPOCHS} evaluations, {len(stops)} pruned")
    assert cost < 0.6 * len(GRID) * EPOCHS
