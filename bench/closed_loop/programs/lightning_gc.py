"""Lightning, with a collection of garbage in every step."""

import gc
from typing import Any

import clock
import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(256, 2048), nn.GELU(), nn.Linear(2048, 10))

    def training_step(self, batch: Any) -> Any:
        gc.collect()
        clock.tick()
        return nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def configure_optimizers(self) -> Any:
        return torch.optim.SGD(self.parameters(), lr=0.01)


model = Classifier()
loader = DataLoader(TensorDataset(torch.randn(1 << 15, 256), torch.randint(10, (1 << 15,))), 256)
trainer = lightning.Trainer(max_epochs=100, logger=False, enable_checkpointing=False)
trainer.fit(model, loader)
