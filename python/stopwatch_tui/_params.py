"""Hyperparameters as the start row holds them: flat, plain, and without secrets."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from typing import Any

from ._log_file import as_number

_LONGEST_TEXT = 200
_DEEPEST = 8
_SECRET_NAME = re.compile(r"secret|passw|passphrase|pwd|credential", re.IGNORECASE)
# Only of text: `max_tokens` and `num_key_value_heads` are numbers, and `tokenizer` is a name.
_SECRET_TEXT_NAME = re.compile(
    r"token(?!i[sz])|key(?!point|word)|auth(?!ors?\b)|bearer|cookie|webhook|dsn|signature"
    r"|notify|connection_str|(^|[_./-])(pass|pat)$",
    re.IGNORECASE,
)
# Under any name: a URL with a user, a chat's webhook, a header's token, or a service's key.
_SECRET_VALUE = re.compile(
    r"://[^\s@]*@|hooks\.slack\.com/|/webhooks?/|webhook\.office\.com/|ntfy\.sh/"
    r"|api\.telegram\.org/bot|Bearer |Basic [A-Za-z0-9+/]{12}"
    r"|(?<![A-Za-z0-9])(hf_[A-Za-z0-9]{30}|sk-[\w-]{20}|gh[opsu]_[A-Za-z0-9]{20}|github_pat_"
    r"|xox[abp]-|AKIA[A-Z0-9]{16})"
)
_ASSIGNED_NAME = re.compile(r"([\w-]+)\s*=")


def plain_params(params: Mapping[Any, object], prefix: str = "") -> dict[str, object]:
    """Nested names are joined with dots. What is no scalar or list of scalars is left out."""
    found: dict[str, object] = {}
    for key in params:
        name = f"{prefix}{key}"
        # A Hydra config raises for a value that is missing, and that must not end the training.
        with suppress(Exception):
            if not (name.startswith("_") or _SECRET_NAME.search(name)):
                found.update(_entries(name, params[key]))
    return found


def _entries(name: str, value: object) -> dict[str, object]:
    if isinstance(value, Mapping):
        return plain_params(value, f"{name}.") if name.count(".") < _DEEPEST else {}
    if isinstance(value, (list, tuple)):
        items = [_scalar(name, item) for item in value[:_LONGEST_TEXT]]
        is_plain = items and None not in items and len(str(items)) <= _LONGEST_TEXT
        return {name: items} if is_plain else {}
    scalar = _scalar(name, value)
    return {} if scalar is None else {name: scalar}


def _scalar(name: str, value: object) -> object:
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, (str, os.PathLike)):
        text = str(value)
        return None if len(text) > _LONGEST_TEXT or _is_secret(name, text) else text
    number = as_number(value)
    return None if isinstance(number, float) and not math.isfinite(number) else number


def _is_secret(name: str, text: str) -> bool:
    """Also `https://user:pass@host`, `?sig=...`, `Password=...` and `--api-key`."""
    names = [name, *_ASSIGNED_NAME.findall(text), *re.findall(r"--[\w-]+", text)]
    return bool(_SECRET_VALUE.search(text)) or any(
        name == "sig" or _SECRET_NAME.search(name) or _SECRET_TEXT_NAME.search(name)
        for name in names
    )
