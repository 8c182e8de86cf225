"""Records a PyTorch conv net that loads its data on the main thread. Usage: record.py [FOLDER]"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import recording

# isort: split
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

BATCH_SIZE = 16
CLASSES = 10
READ_SECONDS = 0.002
SKIPPED_STEPS = 3
WARM_UP_STEPS = 1
STEPS = 4
TRACE_NAME = f"{recording.HOST}.pt.trace.json"


class SlowImages(Dataset):
    """Stands in for files on a network disk: a read takes time, but no CPU."""

    def __init__(self) -> None:
        self.images = list(torch.rand(CLASSES, 3, 64, 64))

    def __len__(self) -> int:
        return 1000

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        time.sleep(READ_SECONDS)
        return self.images[index % CLASSES], index % CLASSES


def profile_training(step_us: list[float], input_us: list[float]) -> torch.profiler.profile:
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, CLASSES),
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batches = iter(DataLoader(SlowImages(), BATCH_SIZE, num_workers=0))
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU],
        schedule=torch.profiler.schedule(
            wait=SKIPPED_STEPS, warmup=WARM_UP_STEPS, active=STEPS, repeat=1
        ),
        record_shapes=True,
        profile_memory=True,
    ) as profiler:
        for _ in range(SKIPPED_STEPS + WARM_UP_STEPS + STEPS):
            with recording.stopwatch(step_us):
                with recording.stopwatch(input_us):
                    images, labels = next(batches)
                nn.functional.cross_entropy(model(images), labels).backward()
                optimizer.step()
                optimizer.zero_grad()
            profiler.step()
    return profiler


def main(folder: Path) -> None:
    step_us: list[float] = []
    input_us: list[float] = []
    profiler = profile_training(step_us, input_us)
    with tempfile.TemporaryDirectory() as scratch:
        exported = Path(scratch) / TRACE_NAME
        profiler.export_chrome_trace(str(exported))
        trace = exported.read_bytes()
    trace = recording.replace_json_string(trace, "traceName", TRACE_NAME)
    trace = recording.replace_json_string(trace, "host_name", recording.HOST)
    recording.save(folder / f"{TRACE_NAME}.gz", trace)
    recording.write_truth(
        folder,
        {
            "steps": STEPS,
            "step_us": step_us[-STEPS:],
            "input_us": input_us[-STEPS:],
            "host_ops": recording.top_ops(
                (op.key, op.count, op.self_cpu_time_total)
                for op in profiler.key_averages()
                if op.key.startswith("aten::")
            ),
            "from": f"PyTorch {torch.__version__}. step_us: a stopwatch between calls of "
            "profiler.step(). input_us: a stopwatch around next(iterator). host_ops: the aten:: "
            "rows of key_averages().",
        },
    )


if __name__ == "__main__":
    main(recording.output_folder(__file__))
