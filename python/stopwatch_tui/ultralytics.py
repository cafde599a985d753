"""Ultralytics: `StopwatchCallback().add_to(model)`, then `model.train(...)`."""

from __future__ import annotations

import time
from typing import Any

from ._log_file import as_number
from ._messages import say
from ._ranks import Alone, Ranks
from ._stop import Point, StrPath
from ._stopwatch import Stopwatch

HOOKS = (
    "on_train_start",
    "on_train_epoch_start",
    "on_train_batch_end",
    "on_fit_epoch_end",
    "on_train_end",
)
# A resume changes these, and it is the same job.
_NO_SETTINGS = ("model", "resume", "pretrained", "name", "project", "save_dir", "exist_ok")
_SECONDS_TO_HEAR = 0.25
_SHARE_TO_HEAR = 0.02


class StopwatchCallback:
    """Logs each epoch with Ultralytics' fitness, and leaves at a stop as its own patience does.

    It saves nothing: Ultralytics keeps `best.pt` by that fitness, and loads it at the end. After
    `train`, `best` is the point that `best.pt` holds, and `stopped` says whether a stop ended it.
    """

    def __init__(self, log: StrPath | None = None) -> None:
        self.best: Point | None = None
        self.stopped = False
        self._log = log
        self._watch: Stopwatch | None = None
        """None outside `train`, and on every rank but 0."""
        self._epoch_began: float | None = None
        self._metrics: object = None

    def add_to(self, model: Any) -> StopwatchCallback:
        """`model` is a `YOLO` or the like, or a trainer."""
        for hook in HOOKS:
            model.add_callback(hook, getattr(self, hook))
        return self

    def on_train_start(self, trainer: Any) -> None:
        self.best, self.stopped, self._metrics = None, False, trainer.metrics
        if not Ranks().is_leader:
            return
        settings = {name: it for name, it in vars(trainer.args).items() if name not in _NO_SETTINGS}
        size = sum(weight.numel() for weight in trainer.model.parameters())
        self._watch = Stopwatch(
            self._log,
            ranks=Alone(),
            framework="ultralytics",
            resume=trainer.start_epoch > 0,
            metric="fitness",
            mode="max",
            # Under `time`, the epochs are worked out as it goes.
            total_epochs=None if trainer.args.time else trainer.epochs,
            params={**settings, "parameters": size},
        )

    def on_train_epoch_start(self, trainer: Any) -> None:
        self._epoch_began = time.monotonic()

    def on_train_batch_end(self, trainer: Any) -> None:
        # The ranks hear of a stop only at an epoch's end.
        if not Ranks().are_joined:
            self._obey(trainer)

    def on_fit_epoch_end(self, trainer: Any) -> None:
        began, self._epoch_began = self._epoch_began, None
        # It is called once more, for the last validation of `best.pt`.
        if self._watch is None or began is None:
            return
        self._log_epoch(self._watch, trainer)
        if not trainer.stop:
            # A stop that this row causes would otherwise cost another validation, or epoch.
            time.sleep(min(_SECONDS_TO_HEAR, _SHARE_TO_HEAR * (time.monotonic() - began)))
            self._obey(trainer)
        if self.stopped and not trainer.args.save:
            # It then saves in its last planned epoch alone.
            trainer.save_model()

    def on_train_end(self, trainer: Any) -> None:
        watch, self._watch = self._watch, None
        if watch:
            if best := self.best:
                say(f"best weights: {best}, fitness {best.value:.6g}, in {best.checkpoint}")
            watch.end()

    def _log_epoch(self, watch: Stopwatch, trainer: Any) -> None:
        epoch = trainer.epoch + 1
        row = {"epoch": epoch, **trainer.label_loss_items(trainer.tloss), **trainer.lr}
        # With `val=False` the last validation's results stay where they are.
        is_validated, self._metrics = trainer.metrics is not self._metrics, trainer.metrics
        fitness = as_number(trainer.fitness) if is_validated else None
        if fitness is not None:
            row |= {**trainer.metrics, "fitness": fitness}
        is_best = fitness is not None and fitness == trainer.best_fitness and trainer.args.save
        # It saves again on a tie. To the rule the first of equals is the best, and keeps the file.
        is_tie = self.best is not None and self.best.value == fitness
        if is_best:
            self.best = Point(epoch, value=fitness, checkpoint=str(trainer.best.absolute()))
        if watch.stop:  # Cut short.
            return
        if fitness == 0 == trainer.best_fitness:
            # A detector trained from scratch finds nothing for many epochs. Nor does Ultralytics'
            # own patience count those.
            watch.log_with_next(row)
            watch.reset()
        elif is_best and not is_tie:
            watch.log_with_next(row)
            watch.checkpoint(trainer.best, epoch=epoch)
        else:
            watch.log(row)

    def _obey(self, trainer: Any) -> None:
        if self._watch and self._watch.should_stop():
            self.stopped = trainer.stop = True
