"""A job that trains as far as the file `allowed` says, resumes by itself, and notes its signals.

Its validation loss is best at epoch 2. What the tests need to drive it is here too.
"""

import json
import signal
import sys
import time
from pathlib import Path

from plain_job import Job

ALLOWED, CHECKPOINT, SIGNALS, RESULT = map(Path, ["allowed", "checkpoint", "signals", "result"])
STARTS = Path("starts")
NOTED = {signal.SIGTERM, signal.SIGUSR1}
GRACE_SECONDS = 2
"""How long it saves after TERM, during which a second one would show."""


def read(path):
    return path.read_text().split() if path.exists() else []


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return answer


def train_to(epoch):
    ALLOWED.write_text(str(epoch))
    wait_until(lambda: read(CHECKPOINT) == [str(epoch)])


def result():
    return json.loads(wait_until(lambda: RESULT.exists() and RESULT.read_text()))


def note(path, word):
    with path.open("a") as file:
        print(word, file=file)


def pause(seconds):
    """Takes each signal as it comes: a handler would run once for two that are close together."""
    deadline = time.monotonic() + seconds
    taken = []
    while (left := deadline - time.monotonic()) > 0:
        if info := signal.sigtimedwait(NOTED, left):
            taken.append(info)
    for info in taken:
        note(SIGNALS, signal.Signals(info.si_signo).name)


def main():
    signal.pthread_sigmask(signal.SIG_BLOCK, NOTED)
    job = Job(resume_at=int(*read(CHECKPOINT)))
    note(STARTS, job.watch.path)
    while not job.watch.should_stop():
        if "SIGTERM" in read(SIGNALS):
            pause(GRACE_SECONDS)
            SIGNALS.rename("signals-at-exit")
            sys.exit(128 + signal.SIGTERM)
        if job.weights < int(*read(ALLOWED)):
            job.train(val_loss=[0.3 + 0.07 * abs(job.weights - 1)])
            CHECKPOINT.write_text(str(job.weights))
        pause(0.3)
    last = job.weights
    best = job.finish()
    job.watch.end()
    RESULT.write_text(json.dumps({"last": last, "best": best}))


if __name__ == "__main__":
    main()
