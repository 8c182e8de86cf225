"""What is measured. A new benchmark is one more entry in CASES."""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.gpu_job import Job
from bench.gpu_kineto import write_kineto_traces
from bench.gpu_xspace import write_xspaces
from bench.inputs import Input
from bench.tensorflow_mlp import record_mlp


@dataclass(frozen=True)
class Peer:
    """Another program that answers the same question. The input's folder follows `command`."""

    name: str
    package: str
    command: tuple[str, ...]


@dataclass(frozen=True)
class Target:
    """Relative to the peer, measured in the same run, so that it holds on any machine."""

    speedup: float
    memory_share: float


@dataclass(frozen=True)
class Case:
    """Runs `opscope SUBCOMMAND FOLDER OPTIONS...`."""

    source: Input
    subcommand: str
    options: tuple[str, ...] = ()
    peer: Peer | None = None
    target: Target | None = None


CPU_XSPACE = Input("cpu-xspace", partial(record_mlp, 5_600_000))
GPU_XSPACE = Input("gpu-xspace", partial(write_xspaces, Job(ranks=4)))
GPU_KINETO = Input("gpu-kineto", partial(write_kineto_traces, Job(ranks=2, steps=250)))

XPROF_OVERVIEW = Peer(
    name="overview page",
    package="xprof",
    command=(sys.executable, str(Path(__file__).with_name("xprof_overview.py"))),
)

CASES = (
    Case(CPU_XSPACE, "report", peer=XPROF_OVERVIEW, target=Target(speedup=10, memory_share=0.25)),
    Case(CPU_XSPACE, "report", ("--threads", "1"), peer=XPROF_OVERVIEW),
    Case(GPU_XSPACE, "report", peer=XPROF_OVERVIEW),
    Case(GPU_KINETO, "report"),
)
