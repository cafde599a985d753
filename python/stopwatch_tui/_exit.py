"""The process that a start row names, and the row with which it says that it is over.

    {"event":"exit","pid":4242,"status":1,"error":"OutOfMemoryError","time":1798884000.0}

A guard stays until then, so the process must be one that lasts as long as the job.
"""

from __future__ import annotations

import atexit
import os
import socket
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import Path

from ._log_file import LogFile, start_rows

_INTERRUPTED = 130

# By pid, as a forked child inherits them.
_duties: defaultdict[int, dict[object, Callable[[], object]]] = defaultdict(dict)
_launchers: set[int] = set()
_statuses: dict[int, int] = {}


def at_exit(key: object, duty: Callable[[], object]) -> None:
    """Runs `duty` as this process exits, once for each `key`, and not in its children."""
    if os.getpid() not in _duties:
        atexit.register(_do_duties)
        # A child of `multiprocessing` may leave by `os._exit`, after its finalizers alone.
        if _parent_pid():
            sys.modules["multiprocessing.util"].Finalize(None, _do_duties, exitpriority=0)
    _duties[os.getpid()].setdefault(key, duty)


def declare_process(log: Path) -> dict[str, object]:
    """The start row's `pid` and `host`. If they are this process, it will log its exit."""
    pid = os.getpid()
    _statuses.pop(pid, None)  # That `SystemExit` was caught.
    if (parent := _parent_pid()) and parent in _launchers and pid not in _launchers:
        pid = parent
    elif os.environ.get("TORCHELASTIC_MAX_RESTARTS", "0") != "0":
        pid = os.getppid()  # torchrun, which will start this script again if it fails.
    else:
        at_exit(log, partial(_log_exit, log))
    return {"pid": pid, "host": socket.gethostname()}


def note_exit(error: SystemExit) -> None:
    """Python does not tell its exit handlers of `sys.exit(3)`."""
    code = 0 if error.code is None else error.code
    _statuses[os.getpid()] = int(code) if isinstance(code, int) else 1


def failure() -> dict[str, object]:
    """The exit row's `status` and `error`. Empty unless this process is known to be failing."""
    if error := _uncaught():
        status = _INTERRUPTED if issubclass(error, KeyboardInterrupt) else 1
        return {"status": status, "error": error.__name__}
    return {"status": code} if (code := _statuses.get(os.getpid())) else {}


class Launcher:
    """The process that made a callback, and stays while workers of its own train with copies.

    Under `ddp_spawn` each `fit` has new workers, and the job is not over when the first have gone.
    """

    def __init__(self, log: Path | None, find_logs: Callable[[Path | None], list[Path]]) -> None:
        self._pid = os.getpid()
        _launchers.add(self._pid)
        began = time.time()
        at_exit((Launcher, log), lambda: _answer_for_workers(find_logs(log), began))

    def __setstate__(self, state: dict[str, int]) -> None:
        self._pid = state["_pid"]
        _launchers.add(self._pid)


def _answer_for_workers(logs: list[Path], since: float) -> None:
    us = os.getpid(), socket.gethostname()
    for log in logs:
        # A container hands out the same pid again at each restart.
        recent = takewhile(lambda row: row.get("time", 0) > since - 1, start_rows(log))
        if any((row.get("pid"), row.get("host")) == us for row in recent):
            at_exit(log, partial(_log_exit, log))


def _parent_pid() -> int | None:
    """None unless `multiprocessing` started this process."""
    module = sys.modules.get("multiprocessing.process")
    parent = module and module.parent_process()
    return parent.pid if parent else None


def _do_duties() -> None:
    duties = _duties.get(os.getpid(), {})
    done: set[object] = set()
    while keys := [key for key in duties if key not in done]:  # One may add another.
        done.update(keys)
        for key in keys:
            duties[key]()
    duties.clear()


def _log_exit(log: Path) -> None:
    row = {"event": "exit", "pid": os.getpid(), **failure()}
    if os.path.exists(log):  # noqa: PTH110 (`Path.exists` may raise)
        file = LogFile(log)
        file.append({**row, "time": round(time.time(), 3)})
        file.close()


def _uncaught() -> type[BaseException] | None:
    """The type of the exception that is ending this process."""
    if _parent_pid():
        error = sys.exc_info()[0]
        return None if error is SystemExit else error
    # A prompt or a test runner also leaves its last error here, and lives on.
    trace = getattr(sys, "last_traceback", None)
    is_fatal = trace and trace.tb_frame.f_back is None and not hasattr(sys, "ps1")
    return sys.last_type if is_fatal else None
