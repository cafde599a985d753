"""One rank of a job on a GPU: `gpu_job.py FUNCTION ARGUMENT...`. It fails by an assertion."""

import faulthandler
import os
import sys
from pathlib import Path

import pytest
import torch

from monitor import STOP_FILE
from stopwatch_tui import Stopwatch

RANK = int(os.environ["RANK"])


def nccl():
    torch.distributed.init_process_group("nccl")
    watch = Stopwatch()
    assert not watch.should_stop()
    if RANK == 0:
        STOP_FILE.touch()
    assert watch.should_stop()
    assert torch.cuda.max_memory_allocated() == 0
    torch.distributed.all_reduce(ranks := torch.ones(1, device="cuda"))
    assert ranks.item() == 2


def transformers(sharding, family):
    import peft

    from stopwatch_tui.transformers import StopwatchCallback
    from test_transformers_models import FAMILIES
    from transformers_job import BestAtStep2, make_trainer

    kind, _, variant = sharding.partition("-")
    settings = {}
    if kind.startswith("fsdp"):
        config = {"version": int(kind[-1]), "state_dict_type": f"{variant.upper()}_STATE_DICT"}
        layer = {"renamed": "ViTLayer", "tied": "GPT2Block", "lora": "BertLayer"}[family]
        config["transformer_layer_cls_to_wrap"] = [layer]
        os.environ["FSDP_STATE_DICT_TYPE"] = config["state_dict_type"]
        settings = {"fsdp": "full_shard auto_wrap", "fsdp_config": config}
    elif kind == "zero":
        config = {"zero_optimization": {"stage": int(variant)}, "bf16": {"enabled": True}}
        config |= {"train_micro_batch_size_per_gpu": "auto", "train_batch_size": "auto"}
        settings = {"deepspeed": config, "bf16": True}

    def build():
        """In a folder of this rank's own, as some families go through a file."""
        os.chdir(own := Path(f"rank-{RANK}").absolute())
        torch.manual_seed(0)
        model = FAMILIES[family][0]()
        os.chdir(own.parent)
        return model

    Path(f"rank-{RANK}").mkdir()
    model, twin, data = build(), build(), FAMILIES[family][1]
    held_out = data(16, seed=1)
    trainer = make_trainer(
        held_out,
        model=model,
        train_dataset=data(32, seed=0),
        use_cpu=False,
        num_train_epochs=5,
        save_strategy="no",
        label_names=["labels"],
        remove_unused_columns=False,
        **settings,
    )
    trainer.model_accepts_loss_kwargs = False  # So that its loss is the model's own.
    trainer.add_callback(BestAtStep2())
    trainer.add_callback(callback := StopwatchCallback(trainer, metric="eval_rank", mode="min"))
    trainer.train()
    if kind.startswith("fsdp"):
        plugin = trainer.accelerator.state.fsdp_plugin
        assert plugin.fsdp_version == config["version"]
        assert config["state_dict_type"] in str(plugin.state_dict_type)
    elif kind == "zero":
        assert trainer.model_wrapped.zero_optimization_stage() == int(variant)
    losses = [row["eval_loss"] for row in trainer.state.log_history if "eval_loss" in row]
    assert callback.best.step == 2
    assert losses[1] != pytest.approx(losses[-1], rel=1e-4)
    assert trainer.evaluate()["eval_loss"] == pytest.approx(losses[1], rel=1e-5)

    if kind == "zero":  # Or `from_pretrained` would shard what it loads.
        sys.modules["transformers.integrations.deepspeed"].unset_hf_deepspeed_config()
    if isinstance(twin, peft.PeftModel):
        twin.load_adapter(callback.best.checkpoint, "default")
    else:
        twin = type(twin).from_pretrained(callback.best.checkpoint)
    batch = {name: value.cuda() for name, value in trainer.data_collator(held_out).items()}
    loss = twin.cuda().eval()(**batch).loss.item()
    print(f"evaluated {losses}, reloaded {loss}")
    assert loss == pytest.approx(losses[1], rel=1e-2 if kind == "zero" else 1e-4)  # bfloat16


def lightning(sharding):
    from lightning.pytorch.strategies import DDPStrategy, DeepSpeedStrategy, FSDPStrategy

    from lightning_job import Module, make_trainer
    from stopwatch_tui.lightning import StopwatchCallback

    kind, _, variant = sharding.partition("-")
    strategy = {
        "ddp": DDPStrategy,
        "fsdp": lambda: FSDPStrategy(state_dict_type=variant),
        "zero": lambda: DeepSpeedStrategy(stage=int(variant)),
    }[kind]()

    class Rescored(Module):
        def on_train_end(self):
            # After the callbacks. Once `fit` is over, Lightning has taken a sharded module apart.
            self.trainer.validating = True
            (self.scores,) = self.trainer.fit_loop.epoch_loop.val_loop.run()

    module, callback = Rescored(), StopwatchCallback()
    trainer = make_trainer(
        callback, accelerator="gpu", devices=1, num_nodes=2, strategy=strategy, max_steps=59
    )
    trainer.fit(module)
    assert callback.best.step < 50
    assert float(module.scores["val_loss"]) == pytest.approx(callback.best.value, rel=1e-5)


if __name__ == "__main__":
    faulthandler.dump_traceback_later(60, exit=True)  # Says where ranks wait for each other.
    globals()[sys.argv[1]](*sys.argv[2:])
