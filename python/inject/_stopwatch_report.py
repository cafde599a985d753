"""Tells `run --inject` what became of it: a line each, of a kind, a tab and a sentence.

Like `sitecustomize`, this must work on any Python 3, if only to say that it is too old.
"""

import contextlib
import os

VARIABLE = "STOPWATCH_INJECT"


def report(kind: str, words: str) -> None:
    line = "\t".join([kind, " ".join(words.split())[:500]]) + "\n"
    with contextlib.suppress(OSError, KeyError), open(os.environ[VARIABLE], "ab") as file:  # noqa: PTH123
        file.write(line.encode(errors="replace"))


def report_error(framework: str, error: BaseException) -> None:
    report("failed", ": ".join([framework, type(error).__name__, str(error)]))
