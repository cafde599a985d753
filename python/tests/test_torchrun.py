import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from monitor import best_at_stop, events, free_port, run

NEEDS_FSDP_ON_CPU = pytest.mark.skipif(torch.__version__ < "2.8", reason="FSDP needs a GPU")


def torchrun(script, *arguments):
    flags = ["--nproc-per-node=2", f"--master-port={free_port()}"]
    return ["-m", "torch.distributed.run", *flags, Path(__file__).with_name(script), *arguments]


@pytest.mark.parametrize(
    ("job", "metric"),
    [
        ("plain_ddp_job.py", "val_loss"),
        pytest.param("plain_ddp_job.py fsdp", "val_loss", marks=NEEDS_FSDP_ON_CPU),
        ("lightning_job.py", "val_loss"),
        ("transformers_job.py", "eval_loss"),
    ],
)
def test_both_ranks_stop_and_end_on_the_best_weights(job, metric):
    log, output = run(["--patience", "3"], *torchrun(*job.split()))
    _, loss = best_at_stop(metric, patience=3, log=log)
    announced = float(re.search(rf"best weights: .*, {metric} (\S+), in", output)[1])
    assert announced <= loss + 1e-5
    for rank in range(2):
        assert float(Path(f"loss-{rank}").read_text()) == pytest.approx(announced, rel=1e-5)
    assert events(log) == ["start", "stopped", "end"]


@NEEDS_FSDP_ON_CPU
def test_a_trainers_sharded_model_is_saved_whole_and_restored():
    subprocess.run([sys.executable, *torchrun("transformers_fsdp_job.py")], check=True, timeout=300)
