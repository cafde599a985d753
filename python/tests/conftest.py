import os
import shutil
import signal
from pathlib import Path

import pytest

# Set before any framework is imported. One thread keeps small models fast and repeatable.
os.environ.update(
    KERAS_BACKEND="torch",
    OMP_NUM_THREADS="1",
    RAYON_NUM_THREADS="1",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # On every system, keeps Ray on the loopback address.
    RAY_USAGE_STATS_ENABLED="0",
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    DO_NOT_TRACK="1",
    PYTHONPATH=os.pathsep.join([str(Path(__file__).parents[1]), str(Path(__file__).parent)]),
)
# These could send a test's runs to someone's server.
for name in list(os.environ):
    if name.startswith(("TRACKIO_", "MLFLOW_TRACKING_", "MLFLOW_RUN_", "MLFLOW_EXPERIMENT_")):
        del os.environ[name]


def pytest_configure():
    # Under `&` this is ignored, and every child would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    binary = shutil.which(os.environ.get("STOPWATCH_BIN", "stopwatch-tui"))
    if binary is None:
        raise pytest.UsageError("set STOPWATCH_BIN, or run scripts/test-frameworks")
    os.environ["STOPWATCH_BIN"] = str(Path(binary).absolute())


@pytest.fixture(autouse=True)
def fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("LOG", "LOG_DIR", "STOP_FILE", "METRIC", "MODE", "EARLIER", "RESUME"):
        monkeypatch.delenv(f"STOPWATCH_{name}", raising=False)
