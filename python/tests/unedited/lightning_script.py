"""Knows nothing of stopwatch-tui. Its arguments are the package's name, then its settings."""

import importlib
import sys
from pathlib import Path

import torch
from torch.utils.data import DataLoader, TensorDataset

pl = importlib.import_module(sys.argv[1])
torch.manual_seed(0)
x = torch.randn(192, 12)
y = x[:, :1] - x[:, 1:2] + torch.randn(192, 1)


class Module(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.lr = 0.01
        self.network = torch.nn.Sequential(
            torch.nn.Linear(12, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)
        )

    def loss(self, batch):
        return torch.nn.functional.mse_loss(self.network(batch[0]), batch[1])

    def training_step(self, batch):
        return self.loss(batch)

    def validation_step(self, batch):
        self.log("val_loss", self.loss(batch), sync_dist=True, prog_bar=True)

    def test_step(self, batch):
        self.log("test_loss", self.loss(batch), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.lr)


if __name__ == "__main__":
    training = DataLoader(TensorDataset(x[:64], y[:64]), 16)
    validation = DataLoader(TensorDataset(x[64:], y[64:]), 32)
    strategy = next((word for word in sys.argv if word.startswith("ddp")), "auto")
    rare = pl.callbacks.ModelCheckpoint(monitor="val_loss", every_n_epochs=900)
    trainer = pl.Trainer(
        accelerator="cpu",
        strategy=strategy,
        devices=1 if strategy == "auto" else 2,
        max_epochs=12 if "short" in sys.argv else 1_000_000,
        logger=pl.loggers.CSVLogger("."),
        callbacks=[rare] if "rare" in sys.argv else [],
    )
    module = Module()
    if "own" in sys.argv:
        pl.tuner.Tuner(trainer).lr_find(module, training, num_training=20, update_attr=False)
        trainer.callbacks.append(pl.callbacks.EarlyStopping("val_loss", patience=900))
    trainer.fit(module, training, validation)
    in_memory = module.loss((x[64:], y[64:])).item()
    trainer.validate(dataloaders=validation, ckpt_path="best")
    [tested] = trainer.test(dataloaders=validation, ckpt_path="best")
    assert "short" in sys.argv or abs(in_memory - tested["test_loss"]) < 1e-5
    Path(f"loss-{trainer.global_rank}").write_text(str(tested["test_loss"]))
