"""A small model in a loop that also evaluates and saves. Prints PyTorch's own count of FLOPs."""

import io
import sys
import time

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv1d(8, 16, 3)
        self.blocks = nn.ModuleList(nn.Sequential(nn.Linear(30, 30), nn.Tanh()) for _ in range(2))

    def forward(self, x):
        x = self.stem(x)
        for block in self.blocks:
            x = block(x)
        return x.sum()


class SlowDisk(io.BytesIO):
    def flush(self):
        time.sleep(0.3)


def evaluate():
    model.eval()
    with torch.no_grad():
        for _ in range(20):
            model(batch)
    model.train()


model, batch = Net(), torch.randn(4, 8, 32)
optimizer = torch.optim.SGD(model.parameters(), 1e-6)
for step in range(10):
    model(batch).backward()
    optimizer.step()
    if "pauses" in sys.argv and step == 4:
        evaluate()
    if "pauses" in sys.argv and step == 2:
        torch.save(model.state_dict(), SlowDisk())  # saves

with FlopCounterMode(display=False) as counter:
    model(batch).backward()
print(counter.get_total_flops())
