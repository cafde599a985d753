import socket
from pathlib import Path

import pytest

from monitor import best_at_stop, events, run


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize(
    ("job", "metric"),
    [
        ("plain_ddp_job.py", "val_loss"),
        ("lightning_job.py", "val_loss"),
        ("transformers_job.py", "eval_loss"),
    ],
)
def test_both_ranks_stop_and_end_on_the_best_weights(job, metric):
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={free_port()}"]
    log, _ = run(["--patience", "3"], *torchrun, Path(__file__).with_name(job))
    _, loss = best_at_stop(metric, patience=3, log=log)
    for rank in range(2):
        assert float(Path(f"loss-{rank}").read_text()) == pytest.approx(loss, rel=1e-5)
    assert events(log) == ["start", "stopped", "end"]
