"""How the processes of a distributed job agree."""

from __future__ import annotations

import os
import sys
from datetime import timedelta
from functools import lru_cache
from typing import Any, TypeVar

T = TypeVar("T")


class Ranks:
    """The job's processes as `torch.distributed` has them, or else this process alone.

    Subclass it for another kind of process group.
    """

    @property
    def is_leader(self) -> bool:
        """Whether this is rank 0, the one process that writes the log and looks for a stop."""
        if distributed := torch_distributed():
            return bool(distributed.get_rank() == 0)
        # torchrun has set these before the script makes its process group.
        return "WORLD_SIZE" not in os.environ or os.environ.get("RANK", "0") == "0"

    @property
    def are_joined(self) -> bool:
        """Whether there are other processes that `share` reaches."""
        distributed = torch_distributed()
        return distributed is not None and distributed.get_world_size() > 1

    def share(self, value: T) -> T:
        """Rank 0's `value`, on every rank. All ranks must call it together."""
        box = [value]
        if self.are_joined:
            distributed = torch_distributed()
            distributed.broadcast_object_list(box, src=0, group=_on_cpu(distributed.group.WORLD))
        return box[0]


class Alone(Ranks):
    """For code that only one rank runs, which would wait for the others for ever."""

    @property
    def is_leader(self) -> bool:
        return True

    @property
    def are_joined(self) -> bool:
        return False


def is_importing_script() -> bool:
    """Whether this is a spawned worker, such as a data loader's, running the script's top again."""
    # The flag by which `multiprocessing` itself knows.
    module = sys.modules.get("multiprocessing.process")
    return bool(module and getattr(module.current_process(), "_inheriting", False))


@lru_cache(maxsize=1)
def _on_cpu(world: Any) -> Any:
    """NCCL would send from the current GPU, which is 0 on every rank without `set_device`."""
    distributed = torch_distributed()
    if "nccl" not in distributed.get_backend_config(world):
        return world
    # How long the ranks may wait for each other is for the job's own group to say.
    return distributed.new_group(backend="gloo", timeout=timedelta(days=1))


def torch_distributed() -> Any:
    # A job that has not imported torch has no process group, and should not pay for the import.
    module = sys.modules.get("torch.distributed")
    return module if module and module.is_available() and module.is_initialized() else None
