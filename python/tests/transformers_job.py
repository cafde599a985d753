"""A transformers Trainer. As a script, it trains on the ranks that torchrun gives it."""

import os
from pathlib import Path

import torch
import transformers

from monitor import FOR_EVER
from stopwatch_tui.transformers import StopwatchCallback


def make_texts(count, seed):
    """Token ids, labelled by the first token, and wrongly one time in five."""
    random = torch.Generator().manual_seed(seed)
    tokens = torch.randint(8, (count, 6), generator=random)
    labels = (tokens[:, 0] < 4) ^ (torch.rand(count, generator=random) < 0.2)
    return [{"input_ids": ids, "labels": int(label)} for ids, label in zip(tokens, labels)]


TRAINING, VALIDATION = make_texts(64, seed=0), make_texts(64, seed=1)


def make_bert():
    transformers.set_seed(0)
    config = transformers.BertConfig(
        vocab_size=8,
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=16,
        initializer_range=0.2,
    )
    return transformers.BertForSequenceClassification(config)


def make_trainer(
    eval_dataset=VALIDATION, compute_metrics=None, model=None, train_dataset=TRAINING, **settings
):
    defaults = {
        "report_to": [],
        "output_dir": "output",
        "use_cpu": True,
        "disable_tqdm": True,
        "learning_rate": 0.01,
        "lr_scheduler_type": "constant",
        "per_device_train_batch_size": 16,
        "eval_strategy": "epoch",
        "logging_steps": 2,
        "num_train_epochs": FOR_EVER,
    }
    return transformers.Trainer(
        model or make_bert(),
        transformers.TrainingArguments(**defaults | settings),
        train_dataset=train_dataset,
        eval_dataset=eval_dataset,
        compute_metrics=compute_metrics,
    )


class BestAtStep2(transformers.TrainerCallback):
    """Adds `eval_rank`, by which an early evaluation is the best whatever the model learns."""

    def on_evaluate(self, args, state, control, metrics, **_):
        metrics["eval_rank"] = abs(state.global_step - 2)


def val_loss(model, texts=VALIDATION):
    with torch.no_grad():
        return model.eval()(**transformers.default_data_collator(texts)).loss.item()


if __name__ == "__main__":
    trainer = make_trainer()
    # With it on, this model's eval_loss comes out multiplied by the number of ranks.
    trainer.args.average_tokens_across_devices = False
    trainer.add_callback(StopwatchCallback(trainer))
    trainer.train()
    Path(f"loss-{os.environ['RANK']}").write_text(str(val_loss(trainer.model)))
