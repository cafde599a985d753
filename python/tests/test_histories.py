"""Seeded histories of jobs that share one folder, with the default log, among the user's files.

Each job is a generator, so that jobs can take turns. A kill strikes before any write or deletion,
and nothing tidies up after it.
"""

import json
import os
import random
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from stopwatch_tui import BestWeights, Stopwatch, _check, _goals, _log_file, _place, _process

HISTORIES = 2000
USERS_NAMES = ["weights.onnx", "weights.bak", ".index", "notes.txt", "epoch-2", "epoch-3"]


class Killed(BaseException):
    pass


class History:
    def __init__(self, seed, seen):
        self.random = random.Random(seed)
        self.seen = seen
        self.precious = {}
        """What must stay on disk to the end: all that was planted, and all that was handed back."""
        self.fuse = None
        self.processes = 0

    def tick(self):
        if self.fuse is not None:
            self.fuse -= 1
            if self.fuse < 0:
                raise Killed

    def play(self):
        jobs = [self.job(name) for name in "abc"[: self.random.randint(1, 3)]]
        while jobs:
            job = self.random.choice(jobs)
            if next(job, "done") == "done":
                jobs.remove(job)
            if self.random.random() < 0.1:
                self.plant()
        for path, text in self.precious.items():
            assert path.read_text() == text

    def plant(self):
        folder = Path(self.random.choice([folder for folder, _, _ in os.walk(Path.cwd())]))
        name = self.random.choice([*USERS_NAMES, "run.jsonl.stop.md"])
        if not (folder / name).exists():
            self.precious[folder / name] = "the user's"
            (folder / name).write_text("the user's")

    def job(self, name):
        """A script that is run once or twice, each time over one or two folds."""
        for _ in range(self.random.randint(1, 2)):
            process = self.start_process(name)
            for _ in range(self.random.randint(1, 2)):
                fit = Fit(self)
                while (yield from self.attempt(fit, process)) == "killed":
                    if fit.checkpoint is None or self.random.random() < 0.2:
                        self.seen["abandoned"] += 1
                        fit = Fit(self)
                    process = self.start_process(name, *["--resume"] * bool(fit.checkpoint))

    def start_process(self, *arguments):
        self.processes += 1
        return ["train.py", *arguments], f"process {self.processes}"

    def attempt(self, fit, process):
        fuse = self.random.randrange(30) if self.random.random() < 0.4 else None
        steps = fit.run()
        while True:
            (sys.argv, _process._TOKEN), self.fuse = process, fuse
            try:
                if next(steps, "done") == "done":
                    return "finished"
            except Killed:
                return "killed"
            finally:
                fuse, self.fuse = self.fuse, None
            yield


class Fit:
    """One model, through all its resumes."""

    def __init__(self, history):
        self.history = history
        self.random = history.random
        self.name = f"model {self.random.random()}"
        self.has_side_file = self.random.random() < 0.3
        self.names_its_place = self.random.random() < 0.5
        self.spare_bytes = self.random.choice([0, 100, 10_000])
        self.checkpoint = None
        self.scores = []
        self.weights = None

    def save(self, path):
        path.write_text(self.weights[:5])
        try:
            self.history.tick()
        except Killed:
            self.history.seen["killed in mid-save"] += 1
            raise
        self.file_of(path).write_text(self.weights)

    def load(self, path):
        self.history.tick()
        self.weights = self.file_of(path).read_text()

    def file_of(self, path):
        return path.with_suffix(".data") if self.has_side_file else path

    def run(self):
        seen, done, curve = self.history.seen, 0, {}
        with Stopwatch() as watch:
            best = BestWeights(watch, self.save, self.load, spare_bytes=self.spare_bytes)
            if self.checkpoint:
                done, place = self.checkpoint
                best.resume(epoch=done, place=place if self.names_its_place else None)
                seen["resumed"] += 1
            for epoch in range(done + 1, done + self.random.randint(2, 6)):
                yield
                if curve and self.random.random() < 0.15:  # It lands while this epoch trains.
                    self.write_stop(watch, min(curve, key=curve.get))
                score = curve[epoch] = self.random.random()
                self.weights = f"{self.name} scores {score}"
                best.log(epoch=epoch, val_loss=score)
                self.scores.append(score)
                if self.random.random() < 0.6:
                    self.checkpoint = epoch, best.place
                if watch.should_stop():
                    seen["better past the stop"] += score == min(self.scores)
                    break
            try:
                kept = best.finish()
            except Killed:
                if b"finished" in Path(best.place, ".record").read_bytes():
                    self.checkpoint = None  # Its result is on disk: there is nothing to resume.
                raise
            # An evaluation that a kill cut short may have been kept, and then was trained too.
            assert kept.value <= min(self.scores)
            assert self.weights == f"{self.name} scores {kept.value}"
            self.history.precious[self.file_of(Path(kept.checkpoint))] = self.weights
            seen["best from before a resume"] += kept.value not in curve.values()
            self.history.fuse = None

    def write_stop(self, watch, best):
        stop = {"id": watch.id, "metric": "val_loss", "mode": "min", "best": {"epoch": best}}
        watch.stop_file.write_text(json.dumps(stop))


@pytest.mark.parametrize("first_seed", range(0, HISTORIES, 500))
def test_nothing_is_lost_and_each_fit_ends_on_its_best(first_seed, tmp_path, monkeypatch):
    def mortal(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: history.tick() or function(*a, **k))

    for owner, name in [(_log_file.LogFile, "append"), (Path, "unlink"), (os, "link")]:
        mortal(owner, name)
    mortal(_place.Place, "abandon")
    # The program's answer for one set of names does not change, and asking takes milliseconds.
    ask = cache(lambda names, wish: _check.check_row(dict.fromkeys(names, 1), wish))
    monkeypatch.setattr(_goals, "check_row", lambda row, wish: ask(tuple(row), wish))
    monkeypatch.setattr(sys, "argv", sys.argv)
    monkeypatch.setattr(_process, "_TOKEN", _process._TOKEN)

    seen = Counter()
    for seed in range(first_seed, first_seed + 500):
        (tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(tmp_path / str(seed))
        history = History(seed, seen)
        history.play()
    assert len(seen) == 5
    assert min(seen.values()) >= 10, seen
