"""`train`s with a loader's worker and two batches to a step, `infer`s, or trains two `ranks`."""

import multiprocessing
import os
import sys

import torch

model = torch.nn.Sequential(torch.nn.Linear(7, 3), torch.nn.Tanh())


def train(workers, rank=None):
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    if rank is not None:
        os.environ["RANK"] = str(rank)
    for number, x in enumerate(
        torch.utils.data.DataLoader(torch.ones(96, 7), 4, num_workers=workers)
    ):
        model(x).sum().backward()
        if number % 2:
            optimizer.step()
            optimizer.zero_grad()


if sys.argv[1] == "train":
    train(workers=1)
elif sys.argv[1] == "ranks":
    fork = multiprocessing.get_context("fork")
    for process in [fork.Process(target=train, args=(0, rank)) for rank in range(2)]:
        process.start()
else:
    with torch.no_grad():
        while True:
            model(torch.ones(4, 7))
