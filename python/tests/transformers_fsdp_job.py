"""Saves and restores a Trainer's sharded model on CPUs, under torchrun. It fails by an assertion.

A Trainer shards only on GPUs, so this shards the model itself and drives the callback by hand.
"""

import copy
import os
from functools import partial
from itertools import product
from pathlib import Path

import peft
import pytest
import torch
from torch.distributed import device_mesh, fsdp
from torch.distributed.fsdp.wrap import lambda_auto_wrap_policy

from stopwatch_tui.transformers import StopwatchCallback
from test_transformers_models import FAMILIES
from transformers_job import make_trainer


def is_unit(module):
    """Each layer, and the head by itself, as the Trainer has it for PEFT."""
    is_head = type(module) is torch.nn.Linear and module.out_features == 2
    return is_head or type(module).__name__ in ("ViTLayer", "GPT2Block", "BertLayer")


def shard(model, version):
    if version == 1:
        policy = partial(lambda_auto_wrap_policy, lambda_fn=is_unit)
        cpu = torch.device("cpu")
        return fsdp.FullyShardedDataParallel(
            model, auto_wrap_policy=policy, device_id=cpu, use_orig_params=True
        )
    mesh = device_mesh.init_device_mesh("cpu", (2,))
    for module in [*filter(is_unit, list(model.modules())[::-1]), model]:
        fsdp.fully_shard(module, mesh=mesh)
    return model


def build(family):
    """In a folder of this rank's own, as some families go through a file."""
    (own := Path(f"{family}-{os.environ['RANK']}")).mkdir()
    os.chdir(own)
    torch.manual_seed(0)
    model = FAMILIES[family][0]()
    os.chdir("..")
    return model


def check(version, twin, data):
    trainer = make_trainer(model=copy.deepcopy(twin))
    callback = StopwatchCallback(trainer)
    trainer.model, trainer.is_fsdp_enabled = shard(trainer.model, version), True
    optimizer = torch.optim.Adam(trainer.model.parameters(), 0.01)
    batch = trainer.data_collator(data(16, seed=0))
    hook = trainer.args, trainer.state, trainer.control

    def loss_of(model):
        with torch.no_grad():
            return model.eval()(**batch).loss.item()

    callback.on_train_begin(*hook)
    losses = []
    for trainer.state.global_step, rank in enumerate([2, 1, 3], start=1):
        trainer.model(**batch).loss.backward()
        optimizer.step()
        losses.append(loss_of(trainer.model))
        callback.on_evaluate(*hook, metrics={"eval_loss": rank})
    callback.on_train_end(*hook)

    assert losses[2] != pytest.approx(losses[1], rel=1e-4)
    assert loss_of(trainer.model) == pytest.approx(losses[1], rel=1e-5)
    if isinstance(twin, peft.PeftModel):
        twin.load_adapter(callback.best.checkpoint, "default")
    else:
        twin = type(twin).from_pretrained(callback.best.checkpoint)
    assert loss_of(twin) == pytest.approx(losses[1], rel=1e-5)


if __name__ == "__main__":
    models = {family: build(family) for family in ("renamed", "tied", "lora")}
    # On CPUs, torch 2.8 crashes as it gathers a model of FSDP's first version.
    for version, family in product([2] if torch.__version__ < "2.9" else [2, 1], models):
        print(f"FSDP {version}, {family}", flush=True)
        check(version, copy.deepcopy(models[family]), FAMILIES[family][1])
