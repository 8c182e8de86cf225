"""AdamW goes over a large embedding several times in each step."""

import clock
import torch
from torch import nn


def main() -> None:
    model = nn.Sequential(nn.EmbeddingBag(40_000, 128), nn.Linear(128, 2))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    for _ in range(100_000):
        words = torch.randint(40_000, (32, 16))
        loss = nn.functional.cross_entropy(model(words), words[:, 0] % 2)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        clock.tick()


main()
