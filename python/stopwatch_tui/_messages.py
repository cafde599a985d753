"""What the package tells the person who runs the trainer."""

import sys
from contextlib import suppress


def say(message: str) -> None:
    # Not `logging`: which weights were kept must show whatever level a framework has set.
    with suppress(OSError, ValueError):
        print(f"stopwatch-tui: {message}", file=sys.stderr, flush=True)


def in_words(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1024
    return f"{size:.3g} TiB"
