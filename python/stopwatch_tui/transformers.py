"""transformers: `trainer.add_callback(StopwatchCallback(trainer))`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ._best_weights import KeepOptions
from ._callers import variables_of
from ._earlier import EarlierFit, find_fit, read_version_1
from ._goals import Stated
from ._messages import say
from ._stop import Mode, Point, StrPath
from ._stopwatch import Facts
from ._training import Training
from ._transformers_model import Model, model_of, trainable

if TYPE_CHECKING:
    from typing_extensions import Unpack

# `push_to_hub` uploads all of the output folder but `_*` and `checkpoint-*`.
_FOLDER = "_stopwatch-best"
_FOLDER_OF_VERSION_1 = "stopwatch-best"
_STATE = "stopwatch"
_NO_SETTINGS = ("output_dir", "logging_dir", "run_name", "resume_from_checkpoint", "local_rank")


class StopwatchCallback(TrainerCallback):
    """Logs what the Trainer logs, saves and leaves at a stop, and restores the best weights.

    It takes the Trainer so as to save as that does (adapters alone, for PEFT), but outside the
    checkpoints that `save_total_limit` rotates. `options` are those of `BestWeights`. After
    `train`, `best` is the point that was kept, and `stopped` says whether a stop ended it.
    """

    def __init__(
        self, trainer: Trainer, log: StrPath | None = None, **options: Unpack[KeepOptions]
    ) -> None:
        self.best: Point | None = None
        self._trainer = trainer
        self._training = Training(log, options)
        self._folder = options.get("folder")
        self._trainable = trainable(trainer.model)
        self._model: Model | None = None
        """None outside `train`, where `evaluate` reaches the hooks too."""
        self._has_evaluated = False

    @property
    def stopped(self) -> bool:
        return self._training.is_stopped

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        self._model = model_of(self._trainer, self._trainable)
        self._has_evaluated = False
        folder = Path(self._folder or Path(args.output_dir, _FOLDER))
        if not self._model.can_load:
            say("this model is split in a way that cannot be loaded back: see `best.checkpoint`")
        facts: Facts = {
            "framework": "transformers",
            "resume": state.global_step > 0,
            "total_epochs": args.num_train_epochs if args.max_steps <= 0 else None,
            "total_steps": state.max_steps,
            "params": _params(self._trainer),
        }
        resumed = self._resumed(folder) if state.global_step else None
        done = Point(state.epoch or 0, state.global_step)
        defaults: KeepOptions = {"folder": folder, "restore": self._model.can_load}
        if self._training.begin(self._model, done, facts, defaults=defaults, resumed=resumed):
            self._training.weights.state(_stated(args))
            if state.global_step:
                self._training.weights.resume_from(resumed, Point(step=state.global_step))
        if place := self._training.place:
            # Goes into each checkpoint. Not the absolute path: checkpoints get published.
            state.stateful_callbacks[_STATE] = {"place": str(folder / Path(place).name)}

    def on_log(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        logs: Mapping[str, object],
        **_: object,
    ) -> None:
        # The closing summary; or an evaluation of the training set, which `on_evaluate` gets too.
        if self._model is None or "train_samples_per_second" in logs:
            return
        is_timed = any(name.endswith("_samples_per_second") for name in logs)
        # A callback's own `trainer.log` may be on one rank alone, and a save needs them all.
        is_scored = args.world_size == 1 and any(name.startswith("eval_") for name in logs)
        if is_timed or is_scored:
            self._evaluate(logs, state)
        else:
            self._training.log(_measures(logs), Point(state.epoch, state.global_step))

    def on_evaluate(
        self,
        args: TrainingArguments,
        state: TrainerState,
        control: TrainerControl,
        metrics: Mapping[str, object],
        **_: object,
    ) -> None:
        # Other callbacks may have added to what was logged.
        if self._model:
            self._evaluate(metrics, state)

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        if self._training.watch.should_stop():
            control.should_training_stop = True
            # So that a job stopped by mistake can be resumed where it was.
            control.should_save |= args.save_strategy != "no"
        elif control.should_training_stop and self._has_evaluated and args.eval_strategy == "steps":
            # The steps since the last evaluation may have made the best weights.
            control.should_evaluate = True

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        if model := self._model:
            self._model = None
            self.best = self._training.end(model, Point(state.epoch, state.global_step))

    def _evaluate(self, metrics: Mapping[str, object], state: TrainerState) -> None:
        if not _passes_for_validation(self._trainer):
            self._has_evaluated = True
            self._training.evaluate(_measures(metrics), Point(state.epoch, state.global_step))

    def _resumed(self, folder: Path) -> EarlierFit | None:
        if saved := self._trainer.state.stateful_callbacks.get(_STATE):
            return find_fit(folder, saved["place"])
        old_folder = self._folder or folder.with_name(_FOLDER_OF_VERSION_1)
        return read_version_1(Path(old_folder).absolute())


def _measures(logs: Mapping[str, object]) -> dict[str, object]:
    """To the monitor, `train_runtime` marks the summary after which nothing counts."""
    return {name: value for name, value in logs.items() if name != "train_runtime"}


def _passes_for_validation(trainer: Trainer) -> bool:
    """Whether a callback is evaluating other data under the validation set's names."""
    call = variables_of("evaluate", "eval_dataset", "metric_key_prefix")
    data = call.get("eval_dataset")
    is_other = all(data is not known for known in (None, trainer.eval_dataset))
    is_validating = trainer.args.eval_strategy != "no"
    return is_validating and is_other and call["metric_key_prefix"] == "eval"


def _stated(args: TrainingArguments) -> Stated:
    if not args.metric_for_best_model:
        return Stated()
    metric = f"eval_{args.metric_for_best_model.removeprefix('eval_')}"
    mode: dict[str, Mode] = {metric: "max" if args.greater_is_better else "min"}
    # `load_best_model_at_end` fills in the loss, and any other name is taken for a score.
    is_binding = metric != "eval_loss"
    if args.greater_is_better and not metric.endswith("loss"):
        return Stated(metric, default_modes=mode, is_binding=is_binding)
    return Stated(metric, mode, is_binding=is_binding)


def _params(trainer: Trainer) -> dict[str, Any]:
    settings = trainer.args.to_dict()
    model = getattr(getattr(trainer.model, "config", None), "_name_or_path", None)
    named = {name: value for name, value in settings.items() if name not in _NO_SETTINGS}
    return {"model": model or None, **named, **(trainer.state.trial_params or {})}
