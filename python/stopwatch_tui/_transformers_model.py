"""Saves a Trainer's model as `from_pretrained` wants it, and loads it back in place."""

from __future__ import annotations

import copy
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedModel, Trainer

from . import _torch
from ._best_weights import NotSavedError
from ._loop import Same
from ._messages import say
from ._ranks import Ranks
from ._tensor_map import Mapper, map_path, read_state

# What compiling, FSDP and activation checkpointing add to a tensor's name.
_WRAPPERS = re.compile(r"(_orig_mod|_fsdp_wrapped_module|_checkpoint_wrapped_module)\.")


def trainable(model: torch.nn.Module | None) -> set[str]:
    """Between the trials of a search, the Trainer has no model."""
    weights = () if model is None else model.named_parameters(remove_duplicate=False)
    return {_plain(name) for name, weight in weights if weight.requires_grad}


def model_of(trainer: Trainer, trainable_before: set[str]) -> Model:
    """FSDP hides the names of its parameters, so the trainable ones are noted before it wraps."""
    if trainer.is_fsdp_enabled:
        return _FsdpModel(trainer, trainable_before)
    if trainer.is_deepspeed_enabled and trainer.model_wrapped.zero_optimization_stage() == 3:
        return _Zero3Model(trainer, trainable_before)
    is_split = any(hasattr(weight, "device_mesh") for weight in trainer.model.parameters())
    if is_split or trainer.is_fsdp_xla_enabled:
        return _SplitModel(trainer, trainable_before)
    return Model(trainer, trainable_before)


class Model:
    """Each rank holds all of it."""

    suffix = ""
    can_load = True
    is_sharded = False

    def __init__(self, trainer: Trainer, trainable_before: set[str]) -> None:
        self._trainer = trainer
        self._trainable_before = trainable_before
        self._can_export = True
        self._mapper = Mapper()

    def save(self, path: Path) -> None:
        # Every rank must help to gather a sharded model, whether or not rank 0 then needs it.
        state = self._gather() if self.is_sharded else {}
        try:
            if self._can_export:
                self._try_export(path, state)
            if self._trainer.is_world_process_zero() and not self._mapper.repeat(path):
                named = {_plain(name): value for name, value in (state or self._gather()).items()}
                self._mapper.write(path, named, self._changing())
        except Exception as error:
            raise NotSavedError(error) from error
        finally:
            self._trainer.accelerator.wait_for_everyone()

    def load(self, path: Path) -> None:
        self._put(read_state(path) if map_path(path).exists() else self._read_version_1(path))

    def identity(self) -> object:
        return _torch.identity(self._trainer.model), Same(self._trainer.eval_dataset)

    def remember(self) -> Callable[[], object] | None:
        return _torch.remember(self._trainer.model)

    def _changing(self) -> set[str]:
        model = self._trainer.model
        buffers = {_plain(name) for name, _ in model.named_buffers()}
        return trainable(model) | self._trainable_before | buffers

    def _unwrapped(self) -> Any:
        model = self._trainer.accelerator.unwrap_model(self._trainer.model)
        return getattr(model, "_orig_mod", model)

    def _gather(self) -> Mapping[str, Any]:
        """The whole state, on rank 0 at least."""
        state: Mapping[str, Any] = self._trainer.model.state_dict()
        return state

    def _export(self, path: Path, state: Mapping[str, Any]) -> None:
        # Without `_internal_call`, each save would be pushed to the Hub.
        self._trainer.save_model(str(path), _internal_call=True)

    def _try_export(self, path: Path, state: Mapping[str, Any]) -> None:
        """The Trainer refuses some models, such as a plain module with tied weights."""
        try:
            self._export(path, state)
        except OSError:
            raise
        except Exception as error:
            say(f"the Trainer cannot save this model, so only its tensors are kept: {error}")
            if self._trainer.is_world_process_zero():
                shutil.rmtree(path, ignore_errors=True)
            self._can_export = self._trainer.args.world_size > 1  # The ranks must go on alike.

    def _put(self, state: Mapping[str, Any]) -> None:
        model = self._trainer.model
        names = [name for name in model.state_dict() if _plain(name) in state]
        model.load_state_dict({name: state[_plain(name)] for name in names}, strict=False)

    def _read_version_1(self, path: Path) -> Mapping[str, Any]:
        """Version 1 of the folder has no maps, and the library must undo its own renaming."""
        trainer, model = self._trainer, self._unwrapped()
        if not isinstance(model, PreTrainedModel):
            trainer.state.best_model_checkpoint = str(path)
            trainer._load_best_model()
            return {}
        twin = type(model).from_pretrained(path, config=copy.deepcopy(model.config))
        state: Mapping[str, Any] = twin.state_dict()
        return state


class _ShardedModel(Model):
    """`save_model` may write nothing of it, or shards that only the same cluster can read."""

    is_sharded = True

    def remember(self) -> None:
        return None

    def _export(self, path: Path, state: Mapping[str, Any]) -> None:
        model, is_leader = self._unwrapped(), self._trainer.is_world_process_zero()
        if hasattr(model, "peft_config") and not isinstance(model, PreTrainedModel):
            # PEFT looks into sharded modules as it saves, which hangs unless every rank does.
            changing = self._changing()
            adapter = Ranks().share(
                {name: state[name] for name in state if _plain(name) in changing}
            )
            weights = dict(state) if is_leader else adapter
            model.save_pretrained(str(path), state_dict=weights, is_main_process=is_leader)
        elif is_leader:
            self._trainer._save(str(path), state_dict=dict(state))


class _FsdpModel(_ShardedModel):
    def _gather(self) -> Mapping[str, Any]:
        from torch.distributed.checkpoint.state_dict import StateDictOptions, get_model_state_dict

        options = StateDictOptions(full_state_dict=True, cpu_offload=True)
        state: Mapping[str, Any] = get_model_state_dict(self._trainer.model, options=options)
        return state

    def _put(self, state: Mapping[str, Any]) -> None:
        from torch.distributed.checkpoint.state_dict import StateDictOptions, set_model_state_dict

        for module in self._trainer.model.modules():
            # After an evaluation, FSDP2's outermost module still holds its gathered weights.
            if hasattr(module, "reshard"):
                module.reshard()
        options = StateDictOptions(full_state_dict=True, strict=False)
        set_model_state_dict(self._trainer.model, dict(state), options=options)


class _Zero3Model(_ShardedModel):
    def _gather(self) -> Mapping[str, Any]:
        engine = self._trainer.model_wrapped
        return engine._zero3_consolidated_16bit_state_dict() or {}

    def _put(self, state: Mapping[str, Any]) -> None:
        import deepspeed

        model = self._trainer.model
        for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
            if _plain(name) in state:
                with deepspeed.zero.GatheredParameters(tensor, modifier_rank=0), torch.no_grad():
                    tensor.copy_(state[_plain(name)])


class _SplitModel(_ShardedModel):
    """Tensor parallelism, or FSDP on XLA. The Trainer saves it, and nothing here can load it."""

    can_load = False

    def save(self, path: Path) -> None:
        Model._export(self, path, {})
        self._trainer.accelerator.wait_for_everyone()


def _plain(name: str) -> str:
    return _WRAPPERS.sub("", name)
