"""Whether every rank has come to the same point, found out without a collective call.

A rank that has no callback, as on a node started without `run --inject`, would never join one.
"""

from __future__ import annotations

import time
from collections import Counter

from .._ranks import Ranks, torch_distributed

SECONDS_TO_WAIT = 120.0
_SECONDS_BETWEEN_LOOKS = 0.02

_calls: Counter[str] = Counter()


def are_all_at(point: str) -> bool:
    """All ranks that ask get the same answer."""
    if not Ranks().are_joined:
        return True
    distributed = torch_distributed()
    store = distributed.distributed_c10d._get_default_store()
    _calls[point] += 1
    key = f"stopwatch/{point}/{_calls[point]}"
    deadline = time.monotonic() + SECONDS_TO_WAIT
    store.add(key, 1)
    while store.add(key, 0) < distributed.get_world_size() and time.monotonic() < deadline:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    seen = str(store.add(key, 0) >= distributed.get_world_size())
    # The first to make up its mind speaks for all.
    return bool(store.compare_set(f"{key}/answer", "", seen) == b"True")
