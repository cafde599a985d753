"""`pytorch_lightning`: `Trainer(callbacks=[StopwatchCallback()])`."""

from pytorch_lightning import Callback

from ._lightning_hooks import Hooks


class StopwatchCallback(Hooks, Callback):
    __doc__ = Hooks.__doc__
