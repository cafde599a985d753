"""Each family that saves in a way of its own must end on, and reload to, the announced value."""

import json
from pathlib import Path

import peft
import pytest
import torch
import transformers as hf

from stopwatch_tui.transformers import StopwatchCallback
from transformers_job import BestAtStep2, make_bert, make_texts, make_trainer

SMALL = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
WORDS = {"vocab_size": 12, **SMALL}
EYES = {"image_size": 4, "patch_size": 4, **SMALL}


def prose(count, seed):
    return [
        {"input_ids": row["input_ids"], "labels": row["input_ids"]} for row in texts(count, seed)
    ]


def texts(count, seed):
    return [row | {"attention_mask": torch.ones(6)} for row in make_texts(count, seed)]


def pictures(count, seed):
    random = torch.Generator().manual_seed(seed)
    return [
        {"pixel_values": torch.randn(3, 4, 4, generator=random), "labels": row["labels"]}
        for row in texts(count, seed)
    ]


def captions(count, seed):
    rows = zip(prose(count, seed), pictures(count, seed))
    tokens = [(torch.cat([torch.tensor([11]), text["input_ids"]]), image) for text, image in rows]
    return [
        image | {"input_ids": ids, "labels": ids, "attention_mask": torch.ones(7)}
        for ids, image in tokens
    ]


def pretrained(kind, config):
    """From disk, as only then do some models remember the names that they were saved under."""
    kind(config).save_pretrained("base")
    return kind.from_pretrained("base")


def vit():
    return pretrained(hf.ViTForImageClassification, hf.ViTConfig(**EYES))


def llava():
    config = hf.LlavaConfig(
        vision_config=hf.CLIPVisionConfig(**EYES),
        text_config=hf.LlamaConfig(**WORDS),
        image_token_index=11,
        image_seq_length=1,
        vision_feature_layer=-1,
    )
    return pretrained(hf.LlavaForConditionalGeneration, config)


def mixtral():
    config = hf.MixtralConfig(num_key_value_heads=2, num_local_experts=3, **WORDS)
    return pretrained(hf.MixtralForCausalLM, config)


def gpt2():
    config = hf.GPT2Config(vocab_size=12, n_embd=16, n_layer=1, n_head=2, initializer_range=0.3)
    return pretrained(hf.GPT2LMHeadModel, config)


def resnet():
    config = hf.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1], layer_type="basic")
    return pretrained(hf.ResNetForImageClassification, config)


def adapted(base, config, **settings):
    return lambda: peft.get_peft_model(base(), config(**settings))


def prompted(config, **settings):
    return adapted(gpt2, config, task_type="CAUSAL_LM", num_virtual_tokens=2, **settings)


FAMILIES = {
    "plain": (make_bert, texts),
    "renamed": (vit, pictures),
    "renamed head": (lambda: pretrained(hf.GPTNeoXForCausalLM, hf.GPTNeoXConfig(**WORDS)), prose),
    "tied": (gpt2, prose),
    "experts": (mixtral, prose),
    "multimodal": (llava, captions),
    "lora": (adapted(make_bert, peft.LoraConfig, task_type="SEQ_CLS"), texts),
    "dora": (adapted(make_bert, peft.LoraConfig, task_type="SEQ_CLS", use_dora=True), texts),
    "ia3": (adapted(make_bert, peft.IA3Config, task_type="SEQ_CLS"), texts),
    "prompt tuning": (prompted(peft.PromptTuningConfig), prose),
    "p-tuning": (prompted(peft.PromptEncoderConfig, encoder_hidden_size=8), prose),
    "prefix tuning": (
        prompted(peft.PrefixTuningConfig, prefix_projection=True, encoder_hidden_size=8),
        prose,
    ),
}


def train(model, data, **settings):
    """Returns the best weights' folder and loss, once the model is seen to have ended on them."""
    trainer = make_trainer(
        data(16, seed=1),
        model=model,
        train_dataset=data(16, seed=0),
        num_train_epochs=4,
        save_strategy="no",
        label_names=["labels"],
        remove_unused_columns=False,
        **settings,
    )
    trainer.add_callback(BestAtStep2())
    trainer.add_callback(callback := StopwatchCallback(trainer, metric="eval_rank", mode="min"))
    trainer.train()
    losses = [row["eval_loss"] for row in trainer.state.log_history if "eval_loss" in row]
    assert callback.best.step == 2
    assert losses[1] != pytest.approx(losses[-1], rel=1e-5)
    assert trainer.evaluate()["eval_loss"] == pytest.approx(losses[1], rel=1e-6)
    return Path(callback.best.checkpoint), pytest.approx(losses[1], rel=1e-5)


def loss_of(model, data):
    trainer = make_trainer(
        data(16, seed=1), model=model, label_names=["labels"], remove_unused_columns=False
    )
    return trainer.evaluate()["eval_loss"]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_model_and_its_folder_score_as_the_best_did(family):
    make_model, data = FAMILIES[family]
    hf.set_seed(0)
    model = make_model()
    folder, loss = train(model, data)
    if isinstance(model, peft.PeftModel):
        base = make_bert() if data is texts else hf.GPT2LMHeadModel.from_pretrained("base")
        assert loss_of(peft.PeftModel.from_pretrained(base, folder), data) == loss
    else:
        assert loss_of(type(model).from_pretrained(folder), data) == loss
    # Nothing is saved twice. Only a prompt's encoder is missing from what the library saves.
    extra = torch.load(folder.with_suffix(".map"))["extra"]
    assert bool(extra) == (family in ("p-tuning", "prefix tuning"))


def test_running_statistics_that_an_adapter_leaves_out_are_restored():
    train(adapted(resnet, peft.LoraConfig, target_modules=["convolution"])(), pictures)


def test_a_frozen_tensor_is_not_taken_for_its_nearly_equal_trained_copy():
    config = hf.BertConfig(vocab_size=4000, **SMALL)
    adapter = peft.LoraConfig(task_type="SEQ_CLS", modules_to_save=["word_embeddings"])
    model = peft.get_peft_model(hf.BertForSequenceClassification(config), adapter)
    frozen = {name: old.clone() for name, old in model.named_parameters() if not old.requires_grad}
    train(model, texts)
    assert all(torch.equal(model.get_parameter(name), old) for name, old in frozen.items())


def test_a_renamed_model_whose_head_was_replaced_is_restored():
    model = vit()
    model.classifier = torch.nn.Sequential(torch.nn.Linear(16, 4), torch.nn.Linear(4, 2))
    train(model, pictures)


def test_a_compiled_model_is_restored():
    folder, loss = train(make_bert(), texts, torch_compile=True, torch_compile_backend="eager")
    assert loss_of(hf.BertForSequenceClassification.from_pretrained(folder), texts) == loss


def test_a_plain_module_that_the_trainer_cannot_save_is_restored(capsys):
    class Wrapper(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.tied = gpt2()

        def forward(self, input_ids, labels):
            return self.tied(input_ids, labels=labels, use_cache=False)

    train(Wrapper(), prose)
    assert capsys.readouterr().err.count("only its tensors are kept") == 1


def test_a_renamed_model_saved_in_a_folder_of_version_1_is_resumed():
    """The callback is left out of the first fit, whose checkpoints are then as that release's."""

    def make(model, epochs):
        return make_trainer(
            pictures(16, 1), model=model, train_dataset=pictures(16, 0), num_train_epochs=epochs
        )

    best = vit()
    best.save_pretrained(folder := Path("output/stopwatch-best/epoch-1-step-1-sw0123abcd"))
    best_loss = loss_of(best, pictures)
    held = {"epoch": 1, "step": 1, "values": {"eval_loss": 0.001}, "snapshot": str(folder)}
    folder.with_name(".index").write_text(json.dumps([held]))
    make(vit(), epochs=2).train()
    trainer = make(vit(), epochs=3)
    trainer.add_callback(StopwatchCallback(trainer))
    trainer.train(resume_from_checkpoint=True)
    assert loss_of(trainer.model, pictures) == best_loss
