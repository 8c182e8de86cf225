"""Each case records into a folder of its name. Step N runs N + 1 matmuls."""

import contextlib
import os
import signal
import sys
from pathlib import Path

import torch

import opscope

logs = Path(sys.argv[1])
x = torch.ones(4, 4)
before = os._exit, signal.getsignal(signal.SIGTERM)


def work(step):
    for _ in range(step + 1):
        torch.mm(x, x)


def loop(name, steps=10, **options):
    with opscope.record(logs / name, **options) as recording:
        for step in range(steps):
            work(step)
            recording.step()
    return recording


def blocks(name, **options):
    with opscope.record(logs / name, **options) as recording:
        for step in range(10):
            with recording.step():
                work(step)


loop("default")
loop("all", skip=0, num_steps="all")
loop("short", steps=5)
loop("timed", skip=1, duration=1e-9)
assert loop("twice").path != loop("twice").path
assert loop("named", run="job").path == logs / "named/plugins/profile/job"
blocks("blocks")
blocks("first-block", skip=0, num_steps=1)
with opscope.record(logs / "whole"):
    work(6)
with contextlib.suppress(ZeroDivisionError), opscope.record(logs / "raised") as recording:
    for step in range(10):
        work(step)
        1 / (step - 5)
        recording.step()
assert (os._exit, signal.getsignal(signal.SIGTERM)) == before
