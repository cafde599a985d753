"""transformers: `trainer.add_callback(StopwatchCallback(trainer))`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ._best_weights import BestWeights, KeepOptions
from ._messages import say
from ._stop import Point, StrPath
from ._stopwatch import Stopwatch

if TYPE_CHECKING:
    from typing_extensions import Unpack


class StopwatchCallback(TrainerCallback):
    """Logs what the Trainer logs, saves and leaves at a stop, and restores the best weights.

    It takes the Trainer so as to save and load as that does (adapters alone, for PEFT), but
    outside the checkpoints that `save_total_limit` rotates. `options` are those of
    `BestWeights`. After `train`, `best` is the point that was kept.
    """

    def __init__(
        self, trainer: Trainer, log: StrPath | None = None, **options: Unpack[KeepOptions]
    ) -> None:
        self.best: Point | None = None
        self._trainer = trainer
        self._log = log
        self._options = options
        self._training = False

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        options: KeepOptions = {"folder": Path(args.output_dir, "stopwatch-best")}
        metric = (args.metric_for_best_model or "loss").removeprefix("eval_")
        # "loss" is no choice of the user's: `load_best_model_at_end` fills it in.
        if metric != "loss" and "metric" not in self._options:
            options["metric"] = f"eval_{metric}"
            options["mode"] = "max" if args.greater_is_better else "min"
        options.update(self._options)
        self._watch = Stopwatch(self._log, framework="transformers")
        self._weights = BestWeights(self._watch, self._save, self._load, collective=True, **options)
        if state.global_step > 0:
            self._weights.resume(step=state.global_step)
        self._training = True

    def on_log(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        logs: Mapping[str, object],
        **_: object,
    ) -> None:
        # Evaluations and the closing summary come through here too.
        if self._is_live() and not any(name.endswith("_runtime") for name in logs):
            self._watch.log(logs, step=state.global_step)

    def on_evaluate(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        metrics: Mapping[str, object],
        **_: object,
    ) -> None:
        if self._is_live():
            self._weights.log(metrics, epoch=state.epoch, step=state.global_step)

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        if self._watch.should_stop():
            control.should_training_stop = True
            # So that a job stopped by mistake can be resumed where it was.
            control.should_save |= args.save_strategy != "no"

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self._training = False
        self.best = self._weights.finish()
        self._watch.end()

    def _is_live(self) -> bool:
        """False for `evaluate` outside training, and for the epoch that a stop cut short."""
        return self._training and self._watch.stop is None

    def _save(self, path: Path) -> None:
        # Without `_internal_call`, each save would be pushed to the Hub.
        self._trainer.save_model(str(path), _internal_call=True)
        self._trainer.accelerator.wait_for_everyone()

    def _load(self, path: Path) -> None:
        trainer = self._trainer
        if trainer.is_deepspeed_enabled or trainer.is_fsdp_enabled:
            say(f"a sharded model is not restored in place; load the best weights from {path}")
            return
        trainer.state.best_model_checkpoint = str(path)
        trainer._load_best_model()
