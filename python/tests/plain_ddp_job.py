"""A plain torch loop for torchrun, in which every step needs every rank."""

import itertools
from pathlib import Path

import torch

from stopwatch_tui import BestWeights, Stopwatch
from torch_model import TRAINING, make_network, val_loss

torch.distributed.init_process_group("gloo")
rank = torch.distributed.get_rank()
network = make_network()
model = torch.nn.parallel.DistributedDataParallel(network)
optimizer = torch.optim.Adam(model.parameters(), 0.01)
x, y = TRAINING[rank::2]

with Stopwatch() as watch:
    best = BestWeights(
        watch,
        save=lambda path: torch.save(network.state_dict(), path),
        load=lambda path: network.load_state_dict(torch.load(path)),
    )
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
