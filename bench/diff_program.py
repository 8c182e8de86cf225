"""Records a small PyTorch training job. Usage: python -m bench.diff_program FILE LAYERS STEPS"""

import sys
from importlib import import_module

WIDTH = 256
BATCH_SIZE = 128


def record(path: str, layers: int, steps: int) -> None:
    """Every layer is the same work, so a step's time is nearly proportional to their number."""
    torch = import_module("torch")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    blocks = [(torch.nn.Linear(WIDTH, WIDTH), torch.nn.Tanh()) for _ in range(layers)]
    model = torch.nn.Sequential(*(part for block in blocks for part in block))
    features = torch.rand(BATCH_SIZE, WIDTH)
    # No step is skipped: telling the cold ones from the rest is part of what is measured.
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU],
        schedule=torch.profiler.schedule(wait=0, warmup=0, active=steps, repeat=1),
    ) as profiler:
        for _ in range(steps):
            model.zero_grad()
            model(features).square().mean().backward()
            profiler.step()
    profiler.export_chrome_trace(path)


if __name__ == "__main__":
    record(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
