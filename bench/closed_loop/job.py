"""Two ranks over gloo, each with one planted problem, and the same without it.

Run it under torchrun, as `job.py PROBLEM [both]`. With `both`, it runs with and without the problem
in turn, so that a drifting machine slows both alike. Rank 0 prints each mean step in microseconds.
"""

import sys
import time
from collections.abc import Callable

import torch
from torch import distributed, nn

TURNS, STEPS_IN_TURN = 6, 8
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
    return data_parallel(lambda _: 2048, 0.08 if rank == 1 and not is_fixed else 0)


def uneven(rank: int, is_fixed: bool) -> tuple[nn.Module, Step]:
    return data_parallel(lambda number: 2048 if is_fixed else (512, 3584)[(number + rank) % 2], 0)


def pipeline(rank: int, is_fixed: bool) -> tuple[nn.Module, Step]:
    """Four micro-batches go forward, and then back. The fix halves the second stage."""
    model = layers(8 if rank == 1 and not is_fixed else 4)

    def step(_: int) -> None:
        results = []
        for batch in (torch.ones(256, WIDTH) for _ in range(4)):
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
    variants = [plant(rank, is_fixed) for is_fixed in (False, True)[: 1 + ("both" in sys.argv)]]
    optimizers = [torch.optim.SGD(model.parameters(), 0) for model, _ in variants]
    seconds = [0.0] * len(variants)
    for turn in range(1 + TURNS):
        for index, ((_, step), optimizer) in enumerate(zip(variants, optimizers, strict=True)):
            start = time.perf_counter()
            for number in range(STEPS_IN_TURN):
                step(number)
                optimizer.step()
                optimizer.zero_grad()
            seconds[index] += time.perf_counter() - start if turn > 0 else 0
    if rank == 0:
        print(*(each / TURNS / STEPS_IN_TURN * 1e6 for each in seconds))
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
