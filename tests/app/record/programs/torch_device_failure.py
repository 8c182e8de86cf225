"""Runs out of device memory before its first step, or recovers. A stand-in plays the allocator."""

import sys
from pathlib import Path
from types import SimpleNamespace

import torch

sys.path.insert(0, str(Path(__file__).parents[4]))
from bench.synthetic.snapshots import LOSS, MIB, NARROW, History

history, settings = History(), []
torch._C._cuda_isHistoryEnabled = lambda: bool(settings)
# PyTorch's own functions check the arguments, and pass them on to these.
torch._C._cuda_record_memory_history = lambda *given: settings.extend(given)
torch._C._cuda_memorySnapshot = lambda _: history.snapshot() if settings else None
torch.cuda.device_count = lambda: 1
torch.cuda.memory_stats = lambda _: {"num_ooms": 1}
torch.cuda.get_device_properties = lambda _: SimpleNamespace(total_memory=1024 * MIB)
for call, _ in torch.cuda._queued_calls:  # As PyTorch does when CUDA starts.
    if "opscope" in call.__module__:
        call()

if "steps" in sys.argv:
    model = torch.nn.Linear(2, 2)
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(9):
        model(torch.ones(2)).sum().backward()
        optimizer.step()
history.allocate(960 * MIB, NARROW)
history.fail(100 * MIB, 20 * MIB, LOSS)
if "recovers" not in sys.argv:
    raise torch.OutOfMemoryError("CUDA out of memory.")
for _ in range(200):
    history.allocate(512, NARROW)
