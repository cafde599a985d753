"""What the torch trainers' callbacks do alike to a module."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import torch


def is_plain(tensor: object) -> bool:
    """Not sharded, quantized into a type of its own, or without data."""
    return (
        isinstance(tensor, torch.Tensor)
        and not torch.nn.parameter.is_lazy(tensor)
        and type(tensor.data) is torch.Tensor
        and tensor.layout == torch.strided
        and not (tensor.is_meta or tensor.is_quantized)
    )


def mark(module: torch.nn.Module) -> int:
    """A fingerprint of the weights on this rank, from the first number of each."""
    weights = [weight for weight in module.parameters() if is_plain(weight) and weight.numel()]
    firsts = [weight.detach()[(0,) * weight.ndim].item() for weight in weights]
    return zlib.crc32(repr(firsts).encode())


def identity(module: torch.nn.Module) -> object:
    """Unfreezing a layer begins a new phase."""
    return module, mark(module), [weight.requires_grad for weight in module.parameters()]


def copy_of_state(module: torch.nn.Module) -> dict[str, Any]:
    """In the host's memory. Tied weights stay one tensor."""
    state = module.state_dict(keep_vars=True)
    copies: dict[int, Any] = {}
    for name, value in state.items():
        if id(value) not in copies:
            is_tensor = isinstance(value, torch.Tensor)
            copies[id(value)] = (
                value.detach().to("cpu", copy=True) if is_tensor else copy.deepcopy(value)
            )
        state[name] = copies[id(value)]
    return state  # type: ignore[no-any-return]


def remember(module: torch.nn.Module) -> Callable[[], object]:
    return partial(module.load_state_dict, copy_of_state(module), strict=False)
