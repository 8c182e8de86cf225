"""Simulates when each op, launch and kernel of a job runs. The same Job gives the same times.

The host launches faster than the GPU works, so kernels fall ever further behind their launches
until the host waits for the loss at the end of the step. The optimizer is one CUDA graph.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from random import Random

from bench.synthetic.gpu_model import Op, Phase, training_step
from bench.truth import Truth

START_EPOCH_NS = 1_750_000_000 * 10**9
STREAMS = {
    Phase.UPLOAD: 14,
    Phase.FORWARD: 13,
    Phase.BACKWARD: 13,
    Phase.ALL_REDUCE: 20,
    Phase.UPDATE: 13,
    Phase.DOWNLOAD: 15,
}

# Host time around the ops of a step and between them: room for the events that enclose them.
FRAMEWORK_NS = 20_000
BETWEEN_OPS_NS = 2_000
BEFORE_CALL_NS = 4_000
AFTER_CALL_NS = 2_000
LAUNCH_LATENCY_NS = 3_000
BETWEEN_KERNELS_NS = 1_000
STRAGGLER_NS = 5_000_000


@dataclass(frozen=True)
class Job:
    ranks: int = 4
    steps: int = 715
    layers: int = 24
    seed: int = 0
    straggler: int | None = None  # This rank waits STRAGGLER_NS longer for each step's input.


@dataclass(slots=True)
class Launch:
    """One run of an op on the host, its call to CUDA, and the GPU work that follows."""

    op: Op
    correlation: int
    op_start_ns: int
    op_end_ns: int
    call_start_ns: int
    call_end_ns: int
    gpu_start_ns: int
    gpu_end_ns: int
    # The later kernels of a graph share the op and the call of its first.
    has_own_call: bool = True

    @property
    def blocking_end_ns(self) -> int:
        """PyTorch reads the loss with a call that lasts until the copy is done."""
        return self.gpu_end_ns if self.op.phase is Phase.DOWNLOAD else self.call_end_ns


@dataclass
class Step:
    number: int
    start_ns: int
    input_end_ns: int
    end_ns: int = 0
    launches: list[Launch] = field(default_factory=list)

    def add_to(self, truth: Truth) -> None:
        kernels = [launch for launch in self.launches if not launch.op.is_copy]
        truth.steps += 1
        truth.kernels += len(kernels)
        truth.kernel_ns += sum(kernel.gpu_end_ns - kernel.gpu_start_ns for kernel in kernels)

    def module_calls(self) -> Iterator[tuple[list[str], int, int]]:
        """The path of each module of the forward pass, and the span of the ops within it."""
        forward = [each for each in self.launches if each.op.phase is Phase.FORWARD]
        paths = [each.op.scope.split("/") for each in forward]
        for depth in range(1, len(paths[0]) + 1):
            within = zip((path[:depth] for path in paths), forward, strict=True)
            for path, group in groupby(within, key=lambda pair: pair[0]):
                launches = [launch for _, launch in group]
                yield path, launches[0].op_start_ns, launches[-1].op_end_ns


class _Rank:
    """The clocks of one host and its GPU."""

    def __init__(self, seed: str) -> None:
        self.gpu_free_ns = 0
        self._host_ns = FRAMEWORK_NS
        self._correlation = 0
        self._random = Random(seed).random

    def begin_step(self, number: int, late_ns: int) -> Step:
        step = Step(number, self._host_ns, self._host_ns + self._around(150_000) + late_ns)
        self._host_ns = step.input_end_ns + FRAMEWORK_NS
        return step

    def run(self, ops: list[Op], step: Step) -> None:
        for op in ops:
            if op.in_graph and step.launches[-1].op.in_graph:
                step.launches.append(self._next_in_graph(op, step.launches[-1]))
                continue
            call_start_ns = self._host_ns + BEFORE_CALL_NS
            call_end_ns = call_start_ns + self._around(5_000)
            gpu_start_ns = max(call_end_ns + LAUNCH_LATENCY_NS, self.gpu_free_ns)
            self._correlation += 1
            launch = Launch(
                op,
                self._correlation,
                self._host_ns,
                call_end_ns + AFTER_CALL_NS,
                call_start_ns,
                call_end_ns,
                gpu_start_ns,
                gpu_start_ns + self._around(op.work.mean_ns),
            )
            step.launches.append(launch)
            self._host_ns = launch.op_end_ns + BETWEEN_OPS_NS
            # An all-reduce has its own stream, and overlaps the rest of the backward pass.
            if op.phase is not Phase.ALL_REDUCE:
                self.gpu_free_ns = launch.gpu_end_ns + BETWEEN_KERNELS_NS

    def _next_in_graph(self, op: Op, last: Launch) -> Launch:
        start_ns = self.gpu_free_ns
        end_ns = start_ns + self._around(op.work.mean_ns)
        self.gpu_free_ns = end_ns + BETWEEN_KERNELS_NS
        return replace(last, op=op, gpu_start_ns=start_ns, gpu_end_ns=end_ns, has_own_call=False)

    def end_step(self, step: Step) -> None:
        download = step.launches[-1]
        download.op_end_ns = download.gpu_end_ns + AFTER_CALL_NS
        step.end_ns = download.op_end_ns + FRAMEWORK_NS
        self._host_ns = step.end_ns + FRAMEWORK_NS

    def _around(self, mean_ns: int) -> int:
        return int(mean_ns * (0.9 + 0.2 * self._random()))


def _join_all_reduces(steps: list[Step]) -> int:
    """Makes each all-reduce wait for its slowest rank. Returns when their stream is free again."""
    free_ns = 0
    by_rank = [[run for run in step.launches if run.op.phase is Phase.ALL_REDUCE] for step in steps]
    for peers in zip(*by_rank, strict=True):
        transfer_ns = peers[0].gpu_end_ns - peers[0].gpu_start_ns
        end_ns = max(free_ns, *(peer.gpu_start_ns for peer in peers)) + transfer_ns
        for peer in peers:
            peer.gpu_start_ns, peer.gpu_end_ns = max(peer.gpu_start_ns, free_ns), end_ns
        free_ns = end_ns + BETWEEN_KERNELS_NS
    return free_ns


def simulate(job: Job) -> Iterator[list[Step]]:
    """Yields each step as every rank ran it."""
    ops = training_step(job.layers)
    first_update = [op.phase for op in ops].index(Phase.UPDATE)
    ranks = [_Rank(f"{job.seed}/{rank}") for rank in range(job.ranks)]
    for number in range(job.steps):
        steps = [
            rank.begin_step(number, STRAGGLER_NS if at == job.straggler else 0)
            for at, rank in enumerate(ranks)
        ]
        for rank, step in zip(ranks, steps, strict=True):
            rank.run(ops[:first_update], step)
        reduced_ns = _join_all_reduces(steps)
        for rank, step in zip(ranks, steps, strict=True):
            rank.gpu_free_ns = max(rank.gpu_free_ns, reduced_ns)
            rank.run(ops[first_update:], step)
            rank.end_step(step)
        yield steps
