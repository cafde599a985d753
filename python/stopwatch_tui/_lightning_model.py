"""Saves and loads a Lightning module through its strategy."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _torch
from ._best_weights import NotSavedError
from ._lightning_names import package_of
from ._ranks import Ranks, T

if TYPE_CHECKING:
    from lightning.pytorch import Trainer


class Model:
    suffix = ".ckpt"

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._pinned: dict[str, Any] | None = None
        kinds = package_of(trainer).strategies
        sharding = (kinds.FSDPStrategy, kinds.DeepSpeedStrategy)
        self._is_sharded = isinstance(trainer.strategy, sharding) or any(
            hasattr(weight, "device_mesh") for weight in trainer.lightning_module.parameters()
        )

    def pin(self) -> None:
        """Until `unpin`, saves hold the weights as they are now."""
        if self._trainer.is_global_zero and not self._is_sharded:
            self._pinned = _torch.copy_of_state(self._trainer.lightning_module)

    def unpin(self) -> None:
        self._pinned = None

    def save(self, path: Path) -> None:
        """A full checkpoint, so that a job can be resumed from its best."""
        plugin = self._trainer.strategy.checkpoint_io
        direct = plugin
        while isinstance(direct, package_of(self._trainer).plugins.io.AsyncCheckpointIO):
            direct = direct.checkpoint_io
        # The method and not the plugin: some strategies insist on their own kind.
        plugin.save_checkpoint = writer = _Writer(direct, self._pinned or {})
        try:
            self._trainer.save_checkpoint(path, weights_only=False)
        finally:
            del plugin.save_checkpoint
        if writer.error:
            raise NotSavedError(writer.error)

    def load(self, path: Path) -> None:
        strategy, module = self._trainer.strategy, self._trainer.lightning_module
        # This job wrote the file, and its hyperparameters may be any object. Lightning before 2.6
        # has no such argument, and loads any object.
        has_argument = "weights_only" in inspect.signature(strategy.load_checkpoint).parameters
        checkpoint = strategy.load_checkpoint(
            path, **{"weights_only": False} if has_argument else {}
        )
        module.on_load_checkpoint(checkpoint)
        strategy.load_model_state_dict(checkpoint, module.strict_loading)

    def identity(self) -> object:
        return _torch.identity(self._trainer.lightning_module)

    def remember(self) -> Callable[[], object] | None:
        return None if self._is_sharded else _torch.remember(self._trainer.lightning_module)


class _Writer:
    """Stands in for the plugin's method during one save, which must be whole when it returns."""

    def __init__(self, plugin: Any, weights: dict[str, Any]) -> None:
        self._write = plugin.save_checkpoint
        self._weights = weights
        self.error: Exception | None = None

    def __call__(self, checkpoint: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        state = checkpoint.get("state_dict", {})
        state.update({name: self._weights[name] for name in state if name in self._weights})
        try:
            self._write(checkpoint, *args, **kwargs)
        except Exception as error:  # Rank 0 must still reach the barrier that follows.
            self.error = error


class StrategyRanks(Ranks):
    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer

    @property
    def is_leader(self) -> bool:
        return bool(self._trainer.is_global_zero)

    @property
    def are_joined(self) -> bool:
        return bool(self._trainer.world_size > 1)

    def share(self, value: T) -> T:
        shared: T = self._trainer.strategy.broadcast(value)
        return shared
