"""Two ranks over gloo, each with one planted problem, and the same without it.

Run under torchrun as `job.py PROBLEM [fixed]`, rank 0 prints the mean step in microseconds.
"""

import sys
import time
from collections.abc import Callable

import torch
from torch import distributed, nn

WARM_UP_STEPS, TIMED_STEPS = 12, 30
WIDTH = 512
Step = Callable[[int], None]


def layers(count: int) -> nn.Module:
    return nn.Sequential(*(nn.Linear(WIDTH, WIDTH) for _ in range(count)))


def data_parallel(rows: Callable[[int], int], delay_s: float) -> tuple[nn.Module, Step]:
    model = nn.parallel.DistributedDataParallel(layers(2))

    def step(number: int) -> None:
        time.sleep(delay_s)
        model(torch.ones(rows(number), WIDTH)).sum().backward()

    return model, step


def straggler(rank: int, is_fixed: bool) -> tuple[nn.Module, Step]:
    return data_parallel(lambda _: 4096, 0.08 if rank == 1 and not is_fixed else 0)


def uneven(rank: int, is_fixed: bool) -> tuple[nn.Module, Step]:
    return data_parallel(lambda number: 4096 if is_fixed else (1024, 7168)[(number + rank) % 2], 0)


def pipeline(rank: int, is_fixed: bool) -> tuple[nn.Module, Step]:
    """Four micro-batches go forward, and then back. The fix halves the second stage."""
    model = layers(8 if rank == 1 and not is_fixed else 4)

    def step(_: int) -> None:
        results = []
        for batch in (torch.ones(512, WIDTH) for _ in range(4)):
            if rank == 1:
                distributed.recv(batch, 0)
            results.append((batch.requires_grad_(), model(batch)))
            if rank == 0:
                distributed.send(results[-1][1].detach(), 1)
        for batch, result in results:
            slope = torch.ones_like(result)
            if rank == 0:
                distributed.recv(slope, 1)
            result.backward(slope)
            if rank == 1:
                distributed.send(batch.grad, 0)

    return model, step


def main() -> None:
    distributed.init_process_group("gloo")
    torch.set_num_threads(1)
    rank = distributed.get_rank()
    plant = {each.__name__: each for each in (straggler, uneven, pipeline)}[sys.argv[1]]
    model, step = plant(rank, "fixed" in sys.argv)
    optimizer = torch.optim.SGD(model.parameters(), 0)
    ends = []
    for number in range(WARM_UP_STEPS + TIMED_STEPS):
        step(number)
        optimizer.step()
        optimizer.zero_grad()
        ends.append(time.perf_counter())
    if rank == 0:
        print((ends[-1] - ends[WARM_UP_STEPS - 1]) / TIMED_STEPS * 1e6)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
