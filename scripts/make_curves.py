"""Makes the logs in `tests/data/curves`: small real trainings, of kinds that `--auto` was hardly
fitted to. Each is seeded, runs to its planned end, and needs no download."""

import argparse
import json
import math
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
import xgboost

Row = dict[str, Any]
Rows = Iterator[Row]
FOLDER = Path(__file__).resolve().parent.parent / "tests/data/curves"


def noisy_regression(count: int) -> tuple[Any, Any]:
    inputs = torch.randn(count, 8)
    signal = torch.sin(2 * inputs[:, 0]) + inputs[:, 1] * inputs[:, 2] + inputs[:, 3].abs()
    return inputs, (signal + 0.3 * torch.randn(count))[:, None]


def parity(count: int) -> tuple[Any, Any]:
    """No few of the bits say anything of the label, so learning takes long to begin."""
    bits = torch.randint(2, (count, 16)) * 2.0 - 1
    return bits, bits[:, :5].prod(dim=1, keepdim=True)


def network(
    epochs: int,
    rate: Callable[[int], float],
    task: Callable[[int], tuple[Any, Any]] = noisy_regression,
    examples: int = 2048,
) -> Rows:
    torch.manual_seed(0)
    (inputs, targets), (held_inputs, held_targets) = task(examples), task(1024)
    layers = torch.nn.Linear(inputs.shape[1], 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)
    model, error = torch.nn.Sequential(*layers), torch.nn.MSELoss()
    optimizer = torch.optim.SGD(model.parameters(), lr=rate(0), momentum=0.9)
    yield {"event": "start", "total_epochs": epochs}
    for epoch in range(epochs):
        optimizer.param_groups[0]["lr"] = rate(epoch)
        losses = []
        for batch in torch.randperm(examples).split(64):
            optimizer.zero_grad()
            loss = error(model(inputs[batch]), targets[batch])
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        val_loss = error(model(held_inputs), held_targets).item()
        yield {"epoch": epoch + 1, "lr": rate(epoch), "loss": np.mean(losses), "val_loss": val_loss}


def cosine(done: float) -> float:
    return (1 + math.cos(math.pi * done)) / 2


def fine_tune() -> Rows:
    """A small BERT learns one labelling of texts, and is then tuned on a few of a related one."""

    def texts(count: int, border: int, wrong: float) -> list[Row]:
        tokens = torch.randint(8, (count, 6))
        labels = (tokens[:, 0] < border) ^ (torch.rand(count) < wrong)
        return [{"input_ids": ids, "labels": int(label)} for ids, label in zip(tokens, labels)]

    def train(training: list[Row], validation: list[Row], **settings: object) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            arguments = transformers.TrainingArguments(
                folder, report_to=[], use_cpu=True, save_strategy="no", **settings
            )
            trainer = transformers.Trainer(
                model, arguments, train_dataset=training, eval_dataset=validation
            )
            trainer.train()
        return trainer.state

    transformers.set_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=8, num_hidden_layers=1, **sizes)
    model = transformers.BertForSequenceClassification(config)
    train(texts(512, 2, 0), [], learning_rate=0.003, num_train_epochs=1)
    steps = {"eval_strategy": "steps", "eval_steps": 8, "logging_steps": 4, "warmup_steps": 16}
    state = train(
        texts(128, 4, 0.1), texts(128, 4, 0.1), learning_rate=0.004, max_steps=160, **steps
    )
    yield {"event": "start", "total_steps": state.max_steps}
    kept = ("step", "loss", "learning_rate", "eval_loss")
    for row in state.log_history[:-1]:
        yield {name: row[name] for name in kept if name in row}


def boosting(rounds: int) -> Rows:
    torch.manual_seed(0)
    training, validation = (
        xgboost.DMatrix(*(part.numpy() for part in noisy_regression(600))) for _ in range(2)
    )
    history: Row = {}
    xgboost.train(
        {"eta": 0.03, "max_depth": 4, "subsample": 0.5, "max_bin": 32, "nthread": 1, "seed": 0},
        training,
        rounds,
        evals=[(training, "train"), (validation, "val")],
        evals_result=history,
        verbose_eval=False,
    )
    yield {"event": "start", "total_steps": rounds}
    for step, errors in enumerate(zip(history["train"]["rmse"], history["val"]["rmse"]), 1):
        yield {"step": step, "train_rmse": errors[0], "val_rmse": errors[1]}


TRAININGS: dict[str, Callable[[], Rows]] = {
    "fine-tune": fine_tune,
    "step": lambda: network(120, lambda epoch: 0.05 * 0.1 ** ((epoch >= 60) + (epoch >= 90))),
    "cosine": lambda: network(100, lambda epoch: 0.05 * min(epoch / 5 + 0.2, cosine(epoch / 100))),
    "restarts": lambda: network(120, lambda epoch: 0.05 * cosine(epoch % 30 / 30)),
    "overfitting": lambda: network(300, lambda _: 0.02, examples=96),
    "nan": lambda: network(60, lambda epoch: 0.02 if epoch < 20 else 2.0),
    "flat-start": lambda: network(150, lambda _: 0.004, task=parity),
    "boosting": lambda: boosting(3000),
}


def rounded(value: object) -> object:
    return float(f"{value:.6g}") if isinstance(value, float) else value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(TRAININGS)}; all by default")
    torch.set_num_threads(1)
    FOLDER.mkdir(exist_ok=True)
    for name in parser.parse_args().names or TRAININGS:
        rows = ({key: rounded(value) for key, value in row.items()} for row in TRAININGS[name]())
        lines = (json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
        (FOLDER / f"{name}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
