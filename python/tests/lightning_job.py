"""A Lightning trainer. As a script, it trains on the ranks that torchrun gives it."""

import os
from pathlib import Path

import lightning
import torch

from monitor import FOR_EVER
from stopwatch_tui.lightning import StopwatchCallback
from torch_model import TRAINING, VALIDATION, make_network, val_loss


class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.network = make_network()

    def training_step(self, batch):
        loss = torch.nn.functional.mse_loss(self.network(batch[0]), batch[1])
        self.log("train_loss", loss)
        self.log("epoch_loss", loss, on_step=False, on_epoch=True, sync_dist=True)
        return loss

    def validation_step(self, batch):
        loss = torch.nn.functional.mse_loss(self.network(batch[0]), batch[1])
        self.log("val_loss", loss, sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.01)

    def train_dataloader(self):
        return torch.utils.data.DataLoader(TRAINING, 16)

    def val_dataloader(self):
        return torch.utils.data.DataLoader(VALIDATION, 32)


def make_trainer(*callbacks, accelerator="cpu", **settings):
    return lightning.Trainer(
        accelerator=accelerator,
        callbacks=list(callbacks),
        logger=False,
        log_every_n_steps=2,
        enable_progress_bar=False,
        enable_model_summary=False,
        **settings,
    )


if __name__ == "__main__":
    module = Module()
    make_trainer(StopwatchCallback(), max_epochs=FOR_EVER, devices=2, strategy="ddp").fit(module)
    Path(f"loss-{os.environ['RANK']}").write_text(str(val_loss(module.network)))
