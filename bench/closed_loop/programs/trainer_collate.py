"""Hugging Face's Trainer, with a slow collator and no workers."""

import tempfile
import time
from typing import Any

import clock
import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments


def collate(rows: list[int]) -> dict[str, Any]:
    time.sleep(0.08)
    return {
        "input_ids": torch.tensor(rows)[:, None].repeat(1, 32),
        "labels": torch.tensor(rows) % 2,
    }


config = BertConfig(
    vocab_size=1000,
    hidden_size=64,
    num_hidden_layers=1,
    num_attention_heads=2,
    intermediate_size=128,
)
model = BertForSequenceClassification(config)
model.classifier.bias.register_hook(lambda _: clock.tick())
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder, num_train_epochs=100, use_cpu=True, remove_unused_columns=False
    )
    Trainer(model, arguments, train_dataset=list(range(1000)), data_collator=collate).train()
