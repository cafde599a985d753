"""A plain torch loop for torchrun, whose model is sharded, so that every rank has to save."""

import itertools
from pathlib import Path

import torch
import torch.distributed.checkpoint as checkpoint
from torch.distributed._composable.fsdp import fully_shard
from torch.distributed.device_mesh import init_device_mesh

from stopwatch_tui import BestWeights, Stopwatch
from torch_model import TRAINING, make_network, val_loss

torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
network = make_network()
fully_shard(network, mesh=init_device_mesh("cpu", (2,)), reshard_after_forward=True)
optimizer = torch.optim.Adam(network.parameters(), 0.01)
x, y = TRAINING[rank::2]

with Stopwatch() as watch:
    best = BestWeights(
        watch,
        save=lambda path: checkpoint.save(network.state_dict(), checkpoint_id=path),
        load=lambda path: checkpoint.load(network.state_dict(), checkpoint_id=path),
        collective=True,
    )
    for step in itertools.count(1):
        loss = torch.nn.functional.mse_loss(network(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        best.log(step=step, loss=loss, val_loss=val_loss(network))
        if watch.should_stop():
            break
    best.finish()

Path(f"loss-{rank}").write_text(str(val_loss(network)))
torch.distributed.destroy_process_group()
