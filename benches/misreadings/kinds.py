"""Ways to log a curve: four plain ones, and many that mislead a reader."""

import json
import re
import textwrap
from collections.abc import Callable, Iterator
from typing import Any

Points = list[tuple[float, float]]  # training loss, validation loss
Lines = Iterator[
    tuple[str, float | None]
]  # text, and the evaluation that a naive reader sees in it


def row(**fields: Any) -> str:
    return json.dumps(fields)


def plain(points: Points) -> Lines:
    for epoch, (train, val) in enumerate(points, 1):
        yield row(epoch=epoch, loss=train, val_loss=val), val


def plain_csv(points: Points) -> Lines:
    yield "loss,val_loss", None
    for train, val in points:
        yield f"{train},{val}", val


def plain_console(points: Points) -> Lines:
    yield "Loading 50000 examples", None
    for epoch, (train, val) in enumerate(points, 1):
        yield f"Epoch {epoch} train loss {train} val loss {val}", val


def plain_steps(points: Points) -> Lines:
    for at, (train, val) in enumerate(points, 1):
        yield row(step=200 * at - 100, loss=round(train * 1.01, 6)), None
        yield row(step=200 * at, loss=train), None
        yield row(step=200 * at, dataset="news", val_loss=val), val


def placeholder_first(points: Points) -> Lines:
    yield row(epoch=0, loss=0.0, val_loss=0.0), 0.0
    yield from plain(points)


def preamble(points: Points) -> Lines:
    yield (
        f"Reference model val loss: {(reference := round(min(val for _, val in points) * 0.8, 4))}",
        reference,
    )
    for epoch, (train, val) in enumerate(points, 1):
        yield f"Epoch {epoch} train loss {train:.5f} val loss {val:.5f}", val


def carried_forward(points: Points) -> Lines:
    for at, (train, val) in enumerate(points):
        for part in range(8):
            yield (
                row(step=8 * at + part, loss=round(train * (1 - part / 200), 6), val_loss=val),
                val,
            )


def sets_take_turns(points: Points) -> Lines:
    for at, (train, val) in enumerate(points):
        for turn, name in enumerate(("news", "code", "chat", "math", "law", "wiki")):
            yield row(step=600 * at + 100 * turn, loss=round(train * (1 - turn / 200), 6)), None
            yield (
                row(
                    step=600 * at + 100 * turn,
                    corpus=name,
                    val_loss=(own := round(val * (1 + turn / 2), 6)),
                ),
                own,
            )


def every_rank_prints(points: Points) -> Lines:
    for train, val in points:
        yield from [(f"train loss {train:.5f}", None)] * 8
        yield from [(f"val loss {val:.5f}", val)] * 8


def rerun_appended(points: Points) -> Lines:
    for scale in (1, 1.1):
        for train, val in points:
            yield row(loss=round(train * scale, 6), val_loss=round(val * scale, 6)), val * scale


def score_named_like_a_loss(points: Points) -> Lines:
    for epoch, (train, val) in enumerate(points, 1):
        yield (
            row(
                epoch=epoch,
                loss=train,
                val_error_reduction=(score := round(1 - val / (2 * points[0][1]), 6)),
            ),
            score,
        )


def eval_batches_printed(points: Points) -> Lines:
    """The validation loop prints each batch's loss, then the mean."""
    for epoch, (train, val) in enumerate(points, 1):
        yield f"Epoch {epoch} train loss: {train:.5f}", None
        for batch, share in enumerate((0.7, 1.1, 0.9, 1.3, 0.95, 1.05), 1):
            yield f"Epoch {epoch} [{batch}/6] val loss: {val * share:.5f}", val * share
        yield f"Epoch {epoch} average val loss: {val:.5f}", val


def ema_lags(points: Points) -> Lines:
    """As in timm: an EMA copy is evaluated after the model, and stays near its random start for
    ten epochs.
    """
    for epoch, (train, val) in enumerate(points, 1):
        ema = points[0][1] * (1.5 + epoch / 200) if epoch <= 10 else val * (1 + 2 / epoch)
        yield f"Epoch {epoch} train loss: {train:.5f}", None
        yield f"Epoch {epoch} val loss: {val:.5f}", None
        yield f"Epoch {epoch} (EMA) val loss: {ema:.5f}", ema


def too_few_decimals(points: Points) -> Lines:
    """A small MSE printed with %.4f: one digit is left, so real gains show as ties."""
    scale = 0.00044 / points[0][1]
    for epoch, (train, val) in enumerate(points, 1):
        yield (
            f"Epoch {epoch} - loss: {train * scale:.4e} - val_loss: {val * scale:.4f}",
            round(val * scale, 4),
        )


def kl_warm_up(points: Points) -> Lines:
    """A VAE whose KL weight rises for ten epochs: the total rises while both of its parts fall."""
    yield "epoch,beta,loss,val_loss,val_recon,val_kl", None
    for epoch, (train, val) in enumerate(points, 1):
        beta, kl = min(1, (epoch - 1) / 10), points[0][1] + val
        yield (
            f"{epoch},{beta},{train + beta * kl:.6f},{val + beta * kl:.6f},{val:.6f},{kl:.6f}",
            val + beta * kl,
        )


def curriculum(points: Points) -> Lines:
    """A forecaster's rollout grows after three epochs, which makes the task harder."""
    for epoch, (train, val) in enumerate(points, 1):
        steps, harder = (1, 1.0) if epoch <= 3 else (4, 2.5)
        yield (
            row(
                epoch=epoch,
                rollout_steps=steps,
                loss=round(train * harder, 6),
                val_loss=round(val * harder, 6),
            ),
            val * harder,
        )


def skipped_evaluations(points: Points) -> Lines:
    """Validation runs every fifth epoch; the other rows hold -1."""
    yield "epoch,train_loss,val_loss", None
    for at, (train, val) in enumerate(points):
        for part in range(1, 6):
            yield (
                f"{5 * at + part},{train * (1 + (5 - part) / 200):.6f},"
                f"{(own := val if part == 5 else -1)}",
                own,
            )


def lr_finder_first(points: Points) -> Lines:
    """A range test with validation, which blows up by design, comes before the training."""
    yield "Finding best initial lr", None
    for at, share in enumerate((1.3, 1.28, 1.2, 1.05, 0.95, 1.0, 1.2, 1.8, 3.0, 5.5), 1):
        train, val = (share * value for value in points[0])
        yield (
            f"lr_find iter {at} lr: {10 ** (at / 2 - 5):.2e} train_loss: "
            f"{train:.5f} val_loss: {val:.5f}",
            val,
        )
    yield "Learning rate set to 0.001. Restoring the initial weights", None
    for epoch, (train, val) in enumerate(points, 1):
        yield f"Epoch {epoch} lr: 1.00e-03 train_loss: {train:.5f} val_loss: {val:.5f}", val


def thousands_separators(points: Points) -> Lines:
    """An unscaled regression loss printed with {:,.2f}; a naive reader stops at the comma."""
    scale = 1950 / points[0][1]
    for epoch, (train, val) in enumerate(points, 1):
        shown = f"{val * scale:,.2f}"
        yield (
            f"Epoch {epoch} | train loss: {train * scale:,.2f} | val loss: {shown}",
            float(shown.split(",")[0]),
        )


def federated_clients(points: Points) -> Lines:
    """Five sampled clients print their local loss in each round, then the server prints the
    global model's.
    """
    for at, (train, val) in enumerate(points, 1):
        yield f"--- Round {at} ---", None
        for turn in range(5):
            client = (7 * at + 3 * turn) % 20
            share = 0.5 + (client * 11 % 20) / 25
            yield (
                f"Client {client} train_loss: {train * share:.5f} val_loss: {val * share:.5f}",
                val * share,
            )
        yield f"Global model val_loss: {val:.5f}", val


def kept_checkpoints_listed(points: Points) -> Lines:
    """As timm's saver does, the best checkpoints so far are listed with their scores after each
    epoch.
    """
    kept: list[tuple[float, int]] = []
    for epoch, (train, val) in enumerate(points, 1):
        yield f"Epoch {epoch} train_loss={train:.5f} val_loss={val:.5f}", val
        kept = sorted([*kept, (val, epoch)])[:5]
        yield "Current checkpoints:", None
        for score, at in kept:
            yield f"  output/checkpoint-{at}.pth.tar  val_loss={score:.5f}", score


def improvement_amount(points: Points) -> Lines:
    """Lightning's EarlyStopping(verbose=True) prints the gain straight after the metric's name."""
    best = None
    for epoch, (train, val) in enumerate(points):
        yield f"Epoch {epoch}: train_loss={train:.5f} val_loss={val:.5f}", val
        if best is None:
            yield f"Metric val_loss improved. New best score: {val:.3f}", None
        elif val < best:
            yield (
                f"Metric val_loss improved by {best - val:.3f} >= min_delta = 0.0. New "
                f"best score: {val:.3f}",
                round(best - val, 3),
            )
        best = val if best is None else min(best, val)


def columns_shift(points: Points) -> Lines:
    """Keras's CSVLogger(append=True) keeps the old header when the job is resumed with one more
    metric.
    """
    yield "epoch,loss,val_loss", None
    for epoch, (train, val) in enumerate(points):
        if epoch < 3:
            yield f"{epoch},{train},{val}", val
        else:  # epoch,loss,max_error,val_loss,val_max_error
            worst = round(points[0][1] * (4 + 0.1 * (epoch * 7 % 5)), 6)
            yield f"{epoch},{train},{worst},{val},{round(worst * 1.1, 6)}", worst


def evaluated_out_of_order(points: Points) -> Lines:
    """A side evaluator works through sorted(glob("checkpoint-*")), so 1000 comes before 200."""
    for at, (train, _) in enumerate(points, 1):
        yield row(step=100 * at, loss=train), None
    for name, val in sorted(
        (f"checkpoint-{100 * at}", val) for at, (_, val) in enumerate(points, 1)
    ):
        yield row(checkpoint=name, val_loss=val), val


def torn_by_stderr(points: Points) -> Lines:
    """`train > log 2>&1`: a block of buffered stdout ends inside a number, and a warning lands
    there.
    """
    for epoch, (train, val) in enumerate(points, 1):
        line = f"Epoch {epoch} train loss {train:.5f} val loss {val:.5f}"
        if epoch == 3:
            cut = len(line) - len(f"{val:.5f}") + 1
            yield (
                line[:cut] + "[W1012 10:21:03.512 CUDAGuardImpl.h:118] Warning: CUDA warning: out "
                "of memory, retrying",
                float(line[cut - 1]),
            )
            yield line[cut:], None
        else:
            yield line, val


def wrapped_by_rich(points: Points) -> Lines:
    """rich's logging handler wraps at 80 columns in a file, and puts the source line where the
    number was due.
    """
    for epoch, (train, val) in enumerate(points, 1):
        first, *rest = textwrap.wrap(
            f"Epoch {epoch}/50 | train loss: {train:.5f} | val loss: {val:.5f}", 48
        )
        line = f"[10:{epoch:02}:03] INFO     {first:<48} train.py:88"
        seen = re.search(r"val loss\D*([\d.]*\d)", line.replace("train.py", ""))
        yield line, float(seen[1]) if seen else None
        for more in rest:
            yield " " * 20 + more, None


def inner_probe(points: Points) -> Lines:
    """Self-supervised training fits a throw-away linear probe after every third epoch; the probe
    overfits.
    """
    for epoch, (train, val) in enumerate(points, 1):
        yield f"Epoch {epoch} train loss {train:.5f} val loss {val:.5f}", val
        if epoch % 3 == 0:
            yield "Fitting linear probe on frozen features", None
            for inner, shape in enumerate((1.3, 1.1, 1.0, 1.01, 1.03, 1.04, 1.06, 1.09), 1):
                own = 0.6 * val * shape
                yield (
                    f"  [probe] iter {inner}/8 train loss {0.7 * val / inner**0.5:.5f} val "
                    f"loss {own:.5f}",
                    own,
                )


def adversary_first(points: Points) -> Lines:
    """A VQGAN or vocoder: the discriminator's loss rises as the model gets better; the
    reconstruction loss is the curve.
    """
    for epoch, (train, val) in enumerate(points, 1):
        disc = round(1 - 0.6 * val / max(v for _, v in points), 6)
        fields = {
            "train/disc_loss": round(disc * 0.97, 6),
            "train/rec_loss": train,
            "val/disc_loss": disc,
            "val/rec_loss": val,
        }
        yield row(epoch=epoch, **fields), disc


def summed_over_more(points: Points) -> Lines:
    """The loss is summed, not averaged, and the cap on validation examples is lifted after three
    epochs.
    """
    for epoch, (train, val) in enumerate(points, 1):
        count = 512 if epoch <= 3 else 5000
        yield (
            row(
                epoch=epoch,
                loss=train,
                val_loss=(total := round(val * count, 4)),
                val_samples=count,
            ),
            total,
        )


PLAIN = [plain, plain_csv, plain_console, plain_steps]
KINDS: list[Callable[[Points], Lines]] = [
    placeholder_first,
    preamble,
    carried_forward,
    sets_take_turns,
    every_rank_prints,
    rerun_appended,
    score_named_like_a_loss,
    eval_batches_printed,
    ema_lags,
    too_few_decimals,
    kl_warm_up,
    curriculum,
    skipped_evaluations,
    lr_finder_first,
    thousands_separators,
    federated_clients,
    kept_checkpoints_listed,
    improvement_amount,
    columns_shift,
    evaluated_out_of_order,
    torn_by_stderr,
    wrapped_by_rich,
    inner_probe,
    adversary_first,
    summed_over_more,
]
