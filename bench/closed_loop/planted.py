"""Unedited training programs, each with one slow line of Python.

Run as `python planted.py LOOP PLANT`, it prints as JSON how long each call of the plant took.
"""

import functools
import gc
import json
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

STEPS = 10
PRETRAINED = "sentence-transformers/all-MiniLM-L6-v2"
Plant = Callable[[], object]


def nothing() -> None:
    pass


def blocked() -> None:
    time.sleep(0.1)  # planted: blocked


def code() -> None:
    sum(number * number for number in range(1_500_000))  # planted: code


def collect() -> None:
    gc.collect()  # planted: collect


def pytorch(plant: Plant, in_collate: bool = False) -> None:
    import torch

    def collate(samples: list[Any]) -> Any:
        if in_collate:
            plant()
        return torch.stack(samples)

    model = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(3)))
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    data: Any = torch.randn(STEPS * 256, 512)
    for batch in torch.utils.data.DataLoader(data, batch_size=256, collate_fn=collate):
        model(batch).square().mean().backward()
        if not in_collate:
            with torch.profiler.record_function("bookkeeping"):
                plant()
        optimizer.step()
        optimizer.zero_grad()


def jax_loop(plant: Plant) -> None:
    import jax

    def loss(weights: Any, batch: Any) -> Any:
        return (jax.numpy.tanh(batch @ weights) ** 2).mean()

    update = jax.jit(lambda weights, batch: weights - 1e-3 * jax.grad(loss)(weights, batch))
    weights, batch = jax.numpy.eye(768), jax.numpy.ones((512, 768))
    for _ in range(STEPS):
        plant()
        weights = update(weights, batch).block_until_ready()


def keras_fit(plant: Plant) -> None:
    import keras
    import numpy as np

    model = keras.Sequential([keras.Input([512]), *(keras.layers.Dense(512) for _ in range(3))])
    model.compile("sgd", "mse")
    data = np.ones([STEPS * 256, 512], np.float32)
    callback = keras.callbacks.LambdaCallback(on_train_batch_begin=lambda *_, **__: plant())
    model.fit(data, data, batch_size=256, verbose=0, callbacks=[callback])


def trainer(plant: Plant) -> None:
    import torch
    import transformers

    class Planting(transformers.TrainerCallback):  # type: ignore[misc]
        def on_step_begin(self, *_: Any, **__: Any) -> None:
            plant()

    model = transformers.AutoModelForSequenceClassification.from_pretrained(PRETRAINED)
    data = [{"input_ids": torch.randint(1000, [32]), "labels": each % 2} for each in range(80)]
    with tempfile.TemporaryDirectory() as folder:
        settings = transformers.TrainingArguments(
            folder, max_steps=STEPS, save_strategy="no", disable_tqdm=True, report_to=[]
        )
        transformers.Trainer(model, settings, train_dataset=data, callbacks=[Planting()]).train()


def lightning_fit(plant: Plant) -> None:
    import lightning
    import torch

    class Model(lightning.LightningModule):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.layers = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(3)))

        def training_step(self, batch: Any) -> Any:
            plant()
            return self.layers(batch).square().mean()

        def configure_optimizers(self) -> Any:
            return torch.optim.SGD(self.parameters(), 1e-3)

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    batches = (torch.randn(256, 512) for _ in range(STEPS))
    lightning.Trainer(max_epochs=1, **quiet).fit(Model(), batches)


LOOPS: dict[str, Callable[[Plant], None]] = {
    "pytorch": pytorch,
    "collate": functools.partial(pytorch, in_collate=True),
    "jax": jax_loop,
    "keras": keras_fit,
    "trainer": trainer,
    "lightning": lightning_fit,
}
PLANTS = {each.__name__: each for each in (nothing, blocked, code, collect)}


def main(loop: str, name: str) -> None:
    took_us = []

    def timed() -> None:
        start = time.perf_counter()
        PLANTS[name]()
        took_us.append((time.perf_counter() - start) * 1e6)

    LOOPS[loop](timed)
    print(json.dumps(took_us))


if __name__ == "__main__":
    main(*sys.argv[1:])
