"""Under `run --inject`: gives a script's trainer the callback, and never breaks the script.

A framework's module here is imported only when its trainer first trains. It has `attach`, a context
around that call, which takes the trainer, the call's arguments by name, and an `Attachment`.
"""

from __future__ import annotations

import inspect
import sys
import threading
from contextlib import ExitStack
from functools import wraps
from importlib import import_module
from typing import Any

from _stopwatch_report import report_error

from .attachment import Attachment

_thread = threading.local()


def wrap(owner: Any, method: str, adapter: str) -> None:
    train = getattr(owner, method)
    signature = inspect.signature(train)
    package = sys.modules[owner.__module__.partition(".")[0]]

    @wraps(train)
    def attached(trainer: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A callback that trains a probe of its own is part of the outer fit.
        if getattr(_thread, "is_training", False):
            return train(trainer, *args, **kwargs)
        framework = f"{package.__name__} {getattr(package, '__version__', '')}"
        call = signature.bind(trainer, *args, **kwargs)
        with ExitStack() as stack:
            attachment = Attachment(framework)
            stack.callback(attachment.end)
            try:
                attach = import_module(f"{__name__}.{adapter}").attach
                stack.enter_context(attach(trainer, call.arguments, attachment))
            except Exception as error:
                report_error(framework, error)
            _thread.is_training = True
            stack.callback(setattr, _thread, "is_training", False)
            return train(*call.args, **call.kwargs)

    setattr(owner, method, attached)
