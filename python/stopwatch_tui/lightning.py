"""`lightning.pytorch`: `Trainer(callbacks=[StopwatchCallback()])`."""

from lightning.pytorch import Callback

from ._lightning_hooks import Hooks


class StopwatchCallback(Hooks, Callback):
    __doc__ = Hooks.__doc__
