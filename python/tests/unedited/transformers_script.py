"""Knows nothing of stopwatch-tui. Its arguments name what it does of its own accord."""

import gc
import sys
import weakref
from pathlib import Path

import torch
import transformers

transformers.set_seed(0)
tokens = torch.randint(8, (128, 6))
labels = (tokens[:, 0] < 4) ^ (torch.rand(128) < 0.2)
sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 8}
settings = {
    "output_dir": "output",
    "report_to": [],
    "use_cpu": True,
    "learning_rate": 0.01,
    "lr_scheduler_type": "constant",
    "per_device_train_batch_size": 16,
    "num_train_epochs": 25 if "short" in sys.argv else 1_000_000,
    "eval_strategy": "epoch",
    "save_strategy": "epoch",
    "save_total_limit": 2,
    "load_best_model_at_end": "own" in sys.argv,
}
callbacks = [transformers.EarlyStoppingCallback(900)] if "own" in sys.argv else []

if "trl" in sys.argv:
    import datasets
    import tokenizers
    import trl

    words = tokenizers.models.WordLevel({str(word): word for word in range(8)}, unk_token="0")
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(words), eos_token="7", pad_token="7"
    )
    trainer = trl.SFTTrainer(
        transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, eos_token_id=7)),
        trl.SFTConfig(**settings, bf16=False, gradient_checkpointing=False),
        train_dataset=datasets.Dataset.from_dict({"input_ids": tokens[:64].tolist()}),
        eval_dataset=datasets.Dataset.from_dict({"input_ids": tokens[64:].tolist()}),
        processing_class=tokenizer,
    )
else:
    texts = [{"input_ids": ids, "labels": int(label)} for ids, label in zip(tokens, labels)]
    config = transformers.BertConfig(**sizes, intermediate_size=16, initializer_range=0.2)
    trainer = transformers.Trainer(
        transformers.BertForSequenceClassification(config),
        transformers.TrainingArguments(**settings),
        train_dataset=texts[:64],
        eval_dataset=texts[64:],
        callbacks=callbacks,
    )
    # With it on, this model's eval_loss comes out multiplied by the number of ranks.
    trainer.args.average_tokens_across_devices = False

trainer.train()
trainer.save_model("final")
Path(f"loss-{trainer.args.process_index}").write_text(str(trainer.evaluate()["eval_loss"]))

if "fold" in sys.argv:
    gc.disable()
    left, trainer = weakref.ref(trainer), None
    assert left() is None, "the next fold would share the GPU with this one"
