"""Which of Lightning's metrics are new, and what its user has said of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ._goals import Stated
from ._lightning_names import package_of
from ._log_file import numbers
from ._stop import Mode

if TYPE_CHECKING:
    from lightning.pytorch import Trainer

_POSITIONS = {"epoch", "step", "global_step"}


class Metrics:
    """`callback_metrics` repeats old values for ever, and a repeat would count against patience."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._noted: dict[str, object] = {}
        self._of_validation: set[str] = set()
        self._of_training: dict[str, float] = {}
        self._at_epoch_end: set[str] = set()
        self._modes: dict[str, Mode] = {}

    def note(self) -> None:
        self._noted = dict(self._trainer.callback_metrics)

    def of_validation(self) -> dict[str, object]:
        """What the validation since `note` logged."""
        fresh = self._fresh()
        self._of_validation.update(fresh)
        for result in self._trainer.fit_loop.epoch_loop.val_loop._results.values():
            # What a metric of torchmetrics says of itself.
            higher = getattr(result.value, "higher_is_better", None)
            if higher is not None and result.meta.name in fresh:
                self._modes[result.meta.name] = "max" if higher else "min"
        return fresh

    def of_epoch_end(self) -> dict[str, object]:
        """What the hooks at the epoch's end logged since `note`."""
        fresh = self._fresh()
        self._at_epoch_end.update(fresh)
        self._of_training.update(numbers(fresh))
        return fresh

    def of_training(self) -> dict[str, float]:
        before, self._of_training = self._of_training, numbers(self._trainer.callback_metrics)
        return {
            name: value
            for name, value in self._of_training.items()
            if name not in self._of_validation and repr(value) != repr(before.get(name))
        }

    def stated(self) -> Stated:
        """A checkpoint may as well monitor the training loss, or the step."""
        kinds = package_of(self._trainer).callbacks
        judges = [
            other
            for kind in (kinds.EarlyStopping, kinds.ModelCheckpoint)
            for other in self._trainer.callbacks
            if isinstance(other, kind)
            and other.monitor in (self._of_validation | self._at_epoch_end) - _POSITIONS
        ]
        modes = dict(self._modes)
        modes |= {judge.monitor: judge.mode for judge in judges if judge.mode == "max"}
        # "min" is also what they are when the user has said nothing.
        defaults = {judge.monitor: judge.mode for judge in judges if judge.monitor not in modes}
        validated = (judge.monitor for judge in judges if judge.monitor in self._of_validation)
        return Stated(next(validated, None), modes, defaults)

    def _fresh(self) -> dict[str, object]:
        # Only the running loop replaces its tensors, which tells a tie from a repeat.
        return {
            name: value
            for name, value in self._trainer.callback_metrics.items()
            if value is not self._noted.get(name)
        }
