import re
from pathlib import Path

import pytest
import torch

from monitor import best_at_stop, events, free_port, run

NEEDS_FSDP_ON_CPU = pytest.mark.skipif(torch.__version__ < "2.8", reason="FSDP needs a GPU")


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
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={free_port()}"]
    script, *arguments = job.split()
    log, output = run(["--patience", "3"], *torchrun, Path(__file__).with_name(script), *arguments)
    _, loss = best_at_stop(metric, patience=3, log=log)
    announced = float(re.search(rf"best weights: .*, {metric} (\S+), in", output)[1])
    assert announced <= loss + 1e-5
    for rank in range(2):
        assert float(Path(f"loss-{rank}").read_text()) == pytest.approx(announced, rel=1e-5)
    assert events(log) == ["start", "stopped", "end"]
