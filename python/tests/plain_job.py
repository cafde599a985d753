"""A trainer with no framework. Its "weights" are the number of the epoch that made them."""

from pathlib import Path

from stopwatch_tui import BestWeights, Stopwatch

FOLDER = Path("run.jsonl.best")


class Job:
    def __init__(self, log=None, resume_at=0, place=None, params=None, **options):
        self.weights = resume_at
        self.saved = []
        self.watch = Stopwatch(log, params=params)
        self.best = BestWeights(self.watch, self.save, self.load, **options)
        if resume_at:
            self.best.resume(epoch=resume_at, place=place)

    def save(self, path):
        self.saved.append(self.weights)
        path.write_text(f"{self.weights:100}")

    def load(self, path):
        self.weights = int(path.read_text())

    def train(self, **curves):
        for values in zip(*curves.values()):
            self.weights += 1
            self.best.log(dict(zip(curves, values)), epoch=self.weights, loss=1 / self.weights)
        return self

    def finish(self):
        self.point = self.best.finish()
        return self.weights


def on_disk():
    return sorted(int(path.read_text()) for path in FOLDER.glob("*/*/weights"))
