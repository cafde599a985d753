"""Python runs this at its start under `run --inject`, which puts its folder on `PYTHONPATH`.

Every Python under the command pays for it, so it imports nothing until a framework is imported.
"""

import os
import sys

# By module: the class and its method that trains, and the adapter in `stopwatch_tui._inject`.
_ADAPTERS = {
    "keras": ("Model", "fit", "keras"),
    "lightning.pytorch": ("Trainer", "fit", "lightning"),
    "pytorch_lightning": ("Trainer", "fit", "pytorch_lightning"),
    "transformers.trainer": ("Trainer", "train", "transformers"),
    "ultralytics.engine.trainer": ("BaseTrainer", "train", "ultralytics"),
}


def _adapt(module: object, name: str) -> None:
    owner, method, adapter = _ADAPTERS[name]
    try:
        from stopwatch_tui._inject import wrap

        wrap(getattr(module, owner), method, adapter)
    except Exception as error:
        from _stopwatch_report import report_error

        report_error(adapter + " on Python " + sys.version.split()[0], error)


class _Finder:
    """Finds nothing itself, and has a framework's module adapted once it has run."""

    def __init__(self) -> None:
        self._asking = set()  # type: set[str]

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in _ADAPTERS or name in self._asking:
            return None
        # Another finder of this kind may ask us in turn.
        self._asking.add(name)
        try:
            finds = (getattr(finder, "find_spec", None) for finder in sys.meta_path)
            spec = next(filter(None, (find(name, path, target) for find in finds if find)), None)
        finally:
            self._asking.discard(name)
        if spec and hasattr(spec.loader, "exec_module"):
            execute = spec.loader.exec_module

            def execute_and_adapt(module: object) -> None:
                execute(module)
                if getattr(module, "__name__", None) == name:  # A zip file has one loader for all.
                    _adapt(module, name)

            spec.loader.exec_module = execute_and_adapt
        return spec


def _run_the_hidden_one() -> None:
    """The `sitecustomize` that Python would have found without us takes our name."""
    here, path = os.path.dirname(__file__), sys.path[:]  # noqa: PTH120
    ours = sys.modules.pop(__name__)
    # Only later entries: one before us may have handed over to us in the same way.
    at = next((at for at, entry in enumerate(path) if entry == here), -1)
    del sys.path[: at + 1]
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.path[:0] = path[: at + 1]
        sys.modules.setdefault(__name__, ours)


# An outer `run --inject` leaves its folder on the path of an inner `run`, which did not ask for it.
if os.environ.get("STOPWATCH_INJECT", "").startswith(os.path.dirname(__file__)):  # noqa: PTH120
    sys.meta_path.insert(0, _Finder())  # type: ignore[arg-type]
_run_the_hidden_one()
