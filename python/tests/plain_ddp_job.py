"""A plain torch loop for torchrun, in which every step needs every rank.

With the argument `fsdp` the model is sharded, so that every rank has to save too.
"""

import itertools
import sys
from pathlib import Path

import torch

from stopwatch_tui import BestWeights, Stopwatch
from torch_model import TRAINING, make_network, val_loss

torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
network = make_network()
if sys.argv[1:] == ["fsdp"]:
    from torch.distributed import checkpoint, device_mesh, fsdp

    mesh = device_mesh.init_device_mesh("cpu", (2,))
    model = fsdp.fully_shard(network, mesh=mesh, reshard_after_forward=True)
    saving = {
        "save": lambda path: checkpoint.save(network.state_dict(), checkpoint_id=path),
        "load": lambda path: checkpoint.load(network.state_dict(), checkpoint_id=path),
        "collective": True,
    }
else:
    model = torch.nn.parallel.DistributedDataParallel(network)
    saving = {
        "save": lambda path: torch.save(network.state_dict(), path),
        "load": lambda path: network.load_state_dict(torch.load(path)),
    }
optimizer = torch.optim.Adam(model.parameters(), 0.01)
x, y = TRAINING[rank::2]

with Stopwatch() as watch:
    best = BestWeights(watch, **saving)
    for step in itertools.count(1):
        loss = torch.nn.functional.mse_loss(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        best.log(step=step, loss=loss, val_loss=val_loss(network))
        if watch.should_stop():
            break
    best.finish()

Path(f"loss-{rank}").write_text(str(val_loss(network)))
torch.distributed.destroy_process_group()
