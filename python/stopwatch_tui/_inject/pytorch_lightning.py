"""`pytorch_lightning.Trainer.fit`."""

from pytorch_lightning import Callback

from .lightning_hooks import InjectedHooks


class StopwatchCallback(InjectedHooks, Callback):
    pass


attach = StopwatchCallback.attach
