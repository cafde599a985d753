"""MLflow and trackio write their own databases, under a real guard."""

import json
import os
import subprocess
from contextlib import closing
from pathlib import Path
from sqlite3 import connect

import pytest

from monitor import guard, read_stop, run, run_job, start_job

# Each is given a name and the step of its best, and logs until its own stop comes, or to `last`.
CURVE = """
import math, os, sys, time
name, best, last = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
def steps(stop):
    for step in range(1, last + 1):
        yield step, {"loss": 1 / step, "val_loss": 0.5 + abs(step - best) / 1000, "odd": math.nan}
        time.sleep(0.02)
        if os.path.exists(stop):
            return
"""
MLFLOW = f"""{CURVE}
import mlflow
mlflow.set_tracking_uri("sqlite:///mlflow.db")
mlflow.set_experiment("tuning")
with mlflow.start_run(run_name=name) as run:
    mlflow.log_params({{"width": best, "hf_token": "hf_abcdefghijkl"}})
    for step, metrics in steps(f"mlflow.db.stop.{{run.info.run_id}}"):
        mlflow.log_metrics(metrics, step=step)
    assert name != "failing"
print(step)
"""
TRACKIO = f"""{CURVE}
os.environ.update(TRACKIO_DIR=os.getcwd(), TRACKIO_STORAGE_MODE="sqlite")
import trackio, warnings
warnings.filterwarnings("error", module="trackio")
run = trackio.init("tuning", name, config={{"width": best, "hf_token": "hf_abcdefghijkl"}})
for step, metrics in steps(f"{{trackio.utils.TRACKIO_DIR}}/tuning.db.stop.{{run.id}}"):
    trackio.log(metrics, step=step)
trackio.finish()
print(step)
"""
TRACKERS = {"mlflow.db": MLFLOW, "tuning.db": TRACKIO}


def check(path):
    """Each run's verdict, by its name."""
    out = subprocess.check_output([os.environ["STOPWATCH_BIN"], "check", path, "--json"])
    return {run["label"].split("/")[-1]: run for run in map(json.loads, out.splitlines())}


@pytest.mark.parametrize(
    ("database", "journal"), [("mlflow.db", "delete"), ("mlflow.db", "wal"), ("tuning.db", "wal")]
)
def test_each_live_run_gets_its_own_stop_and_loses_no_write(database, journal):
    code = TRACKERS[database]
    # The guard is there before the database, and sees its tables being made.
    with guard("--patience", "5", log=database):
        assert run_job(code, "short", "3", "4") == 0
        with closing(connect(database)) as connection:
            connection.execute(f"PRAGMA journal_mode = {journal}")
        with (
            start_job(code, "overfits", "10", "100000") as overfits,
            start_job(code, "learns", "150", "150") as learns,
        ):
            logged = {"overfits": overfits.communicate()[0], "learns": learns.communicate()[0]}
        assert (overfits.returncode, learns.returncode) == (0, 0)
    runs = check(database)
    for name, printed in logged.items():
        assert runs[name]["evaluations"] == int(printed.split()[-1])
    assert (runs["learns"]["evaluations"], runs["learns"]["params"]) == (150, {"width": 150})
    (stop,) = Path().glob("*.stop*")
    assert stop.name == f"{database}.stop.{runs['overfits']['id']}"
    assert read_stop(stop)["best"]["step"] == 10


@pytest.mark.parametrize("database", TRACKERS)
def test_run_guards_a_trainer_that_logs_to_a_database(database):
    Path("job.py").write_text(TRACKERS[database])
    run(["--patience", "5", "--log", database], "job.py", "only", "10", "100000")
    names, content = sorted(Path().iterdir()), Path(database).read_bytes()
    assert check(database)["only"]["stop"]["step"] == 15
    assert (sorted(Path().iterdir()), Path(database).read_bytes()) == (names, content)


def test_a_failed_mlflow_run_has_crashed():
    assert run_job(MLFLOW, "failing", "3", "4") == 1
    assert check("mlflow.db/tuning")["failing"]["ended"]["how"] == "crashed"
