"""NCCL, FSDP and DeepSpeed, on two ranks that share one GPU as if they were on two hosts."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from monitor import free_port

pytestmark = pytest.mark.gpu

SHARDINGS = ["fsdp1-full", "fsdp1-sharded", "fsdp2-full", "fsdp2-sharded", "zero-2", "zero-3"]
JOBS = [
    "nccl",
    *(f"transformers {sharding} renamed" for sharding in ["ddp", *SHARDINGS]),
    *(
        f"transformers {sharding} {family}"
        for sharding in ["fsdp1-sharded", "fsdp2-sharded", "zero-3"]
        for family in ["lora", "tied"]
    ),
    *(f"lightning {way}" for way in ["ddp", "fsdp-full", "fsdp-sharded", "zero-2", "zero-3"]),
]


@pytest.mark.parametrize("job", JOBS)
def test_both_ranks_end_on_the_best_weights(job):
    command = [sys.executable, Path(__file__).with_name("gpu_job.py"), *job.split()]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": 2}
    shared |= {"LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1, "TORCHELASTIC_RUN_ID": "test"}
    shared |= {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": 1}
    with ExitStack() as stack:
        ranks = []
        for rank in range(2):
            # NCCL refuses two ranks on one GPU of one host.
            own = {"RANK": rank, "GROUP_RANK": rank, "NCCL_HOSTID": f"host-{rank}"}
            variables = {name: str(value) for name, value in (shared | own).items()}
            ranks.append(stack.enter_context(subprocess.Popen(command, env=os.environ | variables)))
            stack.callback(ranks[-1].kill)
        assert [process.wait(timeout=120) for process in ranks] == [0, 0]
