"""The SLURM recipes, on a cluster of one node. `scripts/test-recipes` runs them."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import paced_job
from paced_job import SIGNALS, STARTS, read, result, train_to, wait_until

pytestmark = pytest.mark.recipes

TRAINER = f"{sys.executable} {paced_job.__file__}"
SCRIPTS = {
    "run": f'exec "$STOPWATCH_BIN" run --patience 3 -- {TRAINER}',
    "run-srun": f'exec "$STOPWATCH_BIN" run --patience 3 -- srun {TRAINER}',
    "guard": f"""
export STOPWATCH_LOG=$PWD/runs/$SLURM_JOB_ID.jsonl
mkdir -p runs
"$STOPWATCH_BIN" guard "$STOPWATCH_LOG" --patience 3 &
srun {TRAINER}""",
}
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={state}/munge.socket,cred_expire=5
StateSaveLocation={state}
SlurmdSpoolDir={state}/spool
SlurmctldPidFile={state}/slurmctld.pid
SlurmdPidFile={state}/slurmd.pid
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
MpiDefault=none
SchedulerParameters=sched_interval=1,batch_sched_delay=0
NodeName={host} NodeAddr=127.0.0.1
PartitionName=all Nodes=ALL Default=YES
"""


def call(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "use scripts/test-recipes"
    state = tmp_path_factory.mktemp("slurm")
    host = socket.gethostname().split(".")[0]
    (state / "slurm.conf").write_text(CONFIGURATION.format(host=host, state=state))
    (state / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1")  # Unused; v2 wants systemd.
    call("mungekey", "--keyfile", state / "munge.key")
    files = [f"--{name}-file={state}/munge.{name}" for name in ("key", "pid", "seed")]
    munged = ["munged", "--foreground", "--force", f"--socket={state}/munge.socket", *files]
    with ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setenv(
            "SLURM_CONF", f"{state}/slurm.conf"
        )
        for command in (munged, ["slurmctld", "-D"], ["slurmd", "-D"]):
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
            wait_until((state / "munge.socket").exists)
        wait_until(lambda: call("sinfo", "--noheader", "--format=%T") == "idle")
        yield


@pytest.fixture(params=SCRIPTS)
def script(request):
    Path("job.sh").write_text(f"#!/bin/sh\n{SCRIPTS[request.param]}\n")
    yield request.param
    call("scancel", "--full", "--signal=KILL", "--partition=all")
    wait_until(lambda: not call("squeue", "--noheader"))
    print(*(path.read_text() for path in Path().glob("slurm-*.out")))


def submit(*flags):
    job = call("sbatch", "--parsable", "--open-mode=append", *flags, "job.sh")
    wait_until(lambda: read(STARTS))
    wait_until(lambda: call(os.environ["STOPWATCH_BIN"], "rule", read(STARTS)[0]) != "null")
    return job


def state_of(job):
    return call("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}")


def test_the_patience_is_raised_from_outside_and_the_job_obeys(script):
    job = submit()
    train_to(3)
    call(os.environ["STOPWATCH_BIN"], "set", read(STARTS)[0], "--patience", "6")
    train_to(8)
    assert result() == {"last": 8, "best": 2}
    wait_until(lambda: state_of(job) == "COMPLETED")


def test_a_requeued_job_keeps_its_counter_and_best(script):
    job = submit("--requeue")
    train_to(4)
    call("scontrol", "requeue", job)
    wait_until(lambda: len(read(STARTS)) == 2)
    train_to(5)
    assert result() == {"last": 5, "best": 2}


def test_scancel_reaches_the_trainer_once_and_leaves_it_time_to_save(script):
    job = submit()
    call("scancel", job)
    wait_until(lambda: state_of(job) == "CANCELLED")
    assert read(Path("signals-at-exit")) == ["SIGTERM"]


def test_the_warning_of_the_time_limit_reaches_the_trainer_once(script):
    target = "B:" if script == "run" else ""
    submit("--time=2", f"--signal={target}USR1@120")
    wait_until(lambda: read(SIGNALS))
    train_to(5)
    assert result() == {"last": 5, "best": 2}
    assert read(SIGNALS) == ["SIGUSR1"]
