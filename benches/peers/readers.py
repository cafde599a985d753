#!/usr/bin/env python3
"""Time Polars, DuckDB and `stopwatch-tui check --json` on the same JSON Lines or CSV files.

    python readers.py BINARY LOG...

The peers load every column, in process and after their imports. Ours is timed from launch to exit.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars


def median_ms(read: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        read()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def compare(binary: str, log: Path) -> None:
    kind = "csv" if log.suffix == ".csv" else "ndjson"
    readers: dict[str, Callable[[], object]] = {
        # With its default of 100 rows, Polars would drop the validation columns.
        "polars": lambda: getattr(polars, f"read_{kind}")(log, infer_schema_length=1000),
        "duckdb": lambda: duckdb.connect(config={"autoinstall_known_extensions": False}).execute(
            f"CREATE TABLE log AS FROM read_{kind}(?)", [str(log)]
        ),
        "ours": lambda: subprocess.check_output([binary, "check", log, "--json"]),
    }
    times = "".join(f"  {name} {median_ms(read):5.0f} ms" for name, read in readers.items())
    print(f"{log.name:<32}{times}", flush=True)


if __name__ == "__main__":
    for path in sys.argv[2:]:
        compare(sys.argv[1], Path(path))
