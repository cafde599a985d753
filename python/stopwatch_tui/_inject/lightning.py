"""`lightning.pytorch.Trainer.fit`."""

from lightning.pytorch import Callback

from .lightning_hooks import InjectedHooks


class StopwatchCallback(InjectedHooks, Callback):
    pass


attach = StopwatchCallback.attach
