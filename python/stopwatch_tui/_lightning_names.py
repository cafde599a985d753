"""`lightning.pytorch` and `pytorch_lightning` are one code twice over, and do not mix."""

from __future__ import annotations

import sys
from typing import Any

NAMES = ("lightning.pytorch", "pytorch_lightning")


def package_of(trainer: object) -> Any:
    imported = (sys.modules[name] for name in NAMES if name in sys.modules)
    return next(package for package in imported if isinstance(trainer, package.Trainer))
