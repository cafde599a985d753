"""Times what the Python package costs a trainer, for several copies of the package in turns.

    python benches/package/package.py python [OTHER_CHECKOUT/python ...]

Needs torch and transformers. Prints medians of the time on the clock and on the processor.
"""

import argparse
import contextlib
import importlib
import importlib.util
import io
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import transformers

CALLS = 20_000
LOSSES = [0.9, 0.8, 0.7, 0.6, 0.5, 0.6]
"""Five saves, and the last is loaded back."""
MODELS = {
    "tiny": {"vocab_size": 8, "hidden_size": 12, "num_hidden_layers": 1, "intermediate_size": 8},
    "100 MB": {"hidden_size": 384, "num_hidden_layers": 8, "intermediate_size": 1536},
    "BERT-base": {},
}


def load(folder: Path, name: str) -> str:
    """Under a name of its own, so that copies can take turns in one process."""
    spec = importlib.util.spec_from_file_location(name, folder / "stopwatch_tui" / "__init__.py")
    assert spec
    assert spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
    importlib.import_module(f"{name}.transformers")
    return name


def rows(package: str) -> Callable[[], None]:
    watch = sys.modules[package].Stopwatch()

    def work() -> None:
        for step in range(CALLS):
            watch.log(step=step, loss=0.123456789, lr=0.001)

    return work


def polls(package: str) -> Callable[[], None]:
    watch = sys.modules[package].Stopwatch()

    def work() -> None:
        for _ in range(CALLS):
            watch.should_stop()

    return work


def fit(model: Any, package: str) -> Callable[[], None]:
    """The callback's part of a fit, with no training between its hooks."""
    args = transformers.TrainingArguments("output", use_cpu=True, report_to=[])
    trainer = transformers.Trainer(model, args)
    state, control = trainer.state, trainer.control
    callback = sys.modules[f"{package}.transformers"].StopwatchCallback(trainer)

    def work() -> None:
        callback.on_train_begin(args, state, control)
        for step, loss in enumerate(LOSSES, start=1):
            state.epoch = state.global_step = step
            callback.on_evaluate(args, state, control, {"eval_loss": loss})
        callback.on_train_end(args, state, control)
        assert callback.best.step == 5

    return work


def measure(prepare: Callable[[], Callable[[], None]]) -> tuple[float, float, float]:
    """Seconds on the clock, seconds on the processor, and the bytes left on disk."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        work = prepare()

        before = time.perf_counter(), time.process_time() + sum(os.times()[2:4])
        work()
        after = time.perf_counter(), time.process_time() + sum(os.times()[2:4])
        size = sum(path.stat().st_size for path in Path().rglob("*") if path.is_file())
    return after[0] - before[0], after[1] - before[1], size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--only", default="", help="cases whose name has this in it")
    options = parser.parse_args()
    packages = {load(path.resolve(), f"copy{n}"): path for n, path in enumerate(options.folders)}

    def compare(case: str, prepare: Callable[[str], Callable[[], None]], calls: int = 1) -> None:
        results: dict[str, list[tuple[float, float, float]]] = {name: [] for name in packages}
        for turn in range(options.rounds):
            for name in sorted(packages, reverse=turn % 2 == 1):
                results[name].append(measure(partial(prepare, name)))
        unit, scale = ("µs", 1e6 / calls) if calls > 1 else ("ms", 1e3)
        for name, path in packages.items():
            clock, processor, size = map(statistics.median, zip(*results[name]))
            times = f"{clock * scale:8.2f} {unit} {processor * scale:8.2f} {unit} CPU"
            print(f"{case:18} {times} {size:12,.0f} bytes  {path}", flush=True)

    for case, prepare in {"a row": rows, "a poll": polls}.items():
        if options.only in case:
            compare(case, prepare, CALLS)
    for size, config in MODELS.items():
        if options.only in (case := f"a fit, {size}"):
            model = transformers.BertForSequenceClassification(transformers.BertConfig(**config))
            compare(case, partial(fit, model))


if __name__ == "__main__":
    main()
