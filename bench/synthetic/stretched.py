"""Writes profiles that are large in chosen ways, as an XSpace or as a Kineto trace.

A profile is a series of stacks of ops. Each ends in a launch, whose kernel runs meanwhile.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from bench.synthetic.xplane import Line, Plane, encode_xspace
from bench.truth import Truth

KERNEL_US = 5
THREADS_PER_STREAM = 25
NAMES_PER_KERNEL = 10


@dataclass(frozen=True)
class Extent:
    stacks: int = 5_000
    threads: int = 50
    names: int = 5_000
    steps: int = 500
    depth: int = 8
    stages: int = 0  # Of the input pipeline, side by side in each step. JSON has none.

    @property
    def stack_us(self) -> int:
        return 2 * self.depth + 4 * KERNEL_US

    def times_ten(self, *axes: str) -> "Extent":
        return replace(self, **{axis: 10 * getattr(self, axis) for axis in axes})


class _Kind(Enum):
    STEP = auto()
    OP = auto()
    LAUNCH = auto()
    KERNEL = auto()


class _Slice(NamedTuple):
    kind: _Kind
    track: int
    start_us: int
    end_us: int
    number: int  # Of the step or the name.
    correlation: int = 0


def _slices(extent: Extent, truth: Truth) -> Iterator[_Slice]:
    stack_us = extent.stack_us
    per_step = extent.stacks // extent.steps
    for stack in range(extent.stacks):
        start, end = stack * stack_us, (stack + 1) * stack_us
        if stack % per_step == 0:
            yield _Slice(_Kind.STEP, 0, start, start + per_step * stack_us, truth.steps)
            truth.steps += 1
        thread = stack % extent.threads
        for level in range(1, extent.depth + 1):
            name = (stack * extent.depth + level) % extent.names
            yield _Slice(_Kind.OP, 1 + thread, start + level, end - level, name)
        launch = start + extent.depth + 1
        yield _Slice(_Kind.LAUNCH, 1 + thread, launch, launch + 2, 0, stack + 1)
        stream, kernel = thread // THREADS_PER_STREAM, stack % (extent.names // NAMES_PER_KERNEL)
        yield _Slice(_Kind.KERNEL, stream, launch + 4, launch + 4 + KERNEL_US, kernel, stack + 1)
    truth.kernels = extent.stacks
    truth.kernel_ns = extent.stacks * KERNEL_US * 1000
    truth.events = truth.steps + extent.stacks * (extent.depth + 2)


def _add_pipeline(extent: Extent, cpu: Plane) -> int:
    """Each step begins by waiting for a stage that zips all the others. Returns its events."""
    line = cpu.add_line(extent.threads + 1, "python")
    step_ns = extent.stacks // extent.steps * extent.stack_us * 1000
    stage_ns = step_ns // 2 // (extent.stages + 2)
    for start_ns in range(0, extent.steps * step_ns, step_ns):
        end_ns = start_ns + step_ns // 2
        line.add(cpu.event_name("IteratorGetNext:IteratorGetNext"), start_ns, end_ns)
        line.add(cpu.event_name("Iterator::Zip"), start_ns + 1, end_ns - 1, cpu.stats(id=1))
        for stage in range(1, extent.stages + 1):
            name = cpu.event_name(f"Iterator::Zip[{start_ns + stage}]::TFRecord")
            at_ns, ids = (
                start_ns + stage * stage_ns,
                cpu.stats(id=start_ns + stage + 1, parent_id=1),
            )
            line.add(name, at_ns, at_ns + stage_ns - 1, ids)
    return line.events


def write_stretched_xspace(extent: Extent, folder: Path) -> Truth:
    truth = Truth()
    cpu, gpu = Plane(0, "/host:CPU"), Plane(1, "/device:GPU:0")
    lines: dict[tuple[Plane, int], Line] = {}
    for kind, track, start_us, end_us, number, correlation in _slices(extent, truth):
        plane, stats = (gpu if kind is _Kind.KERNEL else cpu), b""
        if kind is _Kind.OP:
            name = f"model/layer_{number}/MatMul:MatMul"
        elif kind is _Kind.STEP:
            name, stats = "train", cpu.stats(step_num=number, _r=1)
        else:
            name = f"kernel_{number}" if plane is gpu else "cuLaunchKernel"
            stats = plane.stats(correlation_id=correlation)
        if (plane, track) not in lines:
            title = f"Stream #{track}(Compute)" if plane is gpu else f"tf_Compute/{track}"
            lines[plane, track] = plane.add_line(track, title)
        lines[plane, track].add(plane.event_name(name), start_us * 1000, end_us * 1000, stats)
    if extent.stages > 0:
        truth.events += _add_pipeline(extent, cpu)
    (folder / "host.xplane.pb").write_bytes(encode_xspace("host", [cpu, gpu]))
    return truth


def write_stretched_json(extent: Extent, folder: Path) -> Truth:
    truth = Truth()
    descriptions = {
        _Kind.STEP: '"cat":"user_annotation","name":"ProfilerStep#{0}","pid":9',
        _Kind.OP: '"cat":"cpu_op","name":"model::layer_{0}","pid":9',
        _Kind.LAUNCH: '"cat":"cuda_runtime","name":"cudaLaunchKernel","pid":9,'
        '"args":{{"correlation":{1}}}',
        _Kind.KERNEL: '"cat":"kernel","name":"kernel_{0}","pid":0,'
        '"args":{{"correlation":{1},"device":0,"stream":{2}}}',
    }
    with (folder / "host.pt.trace.json").open("w") as file:
        separator = '{"schemaVersion":1,"traceEvents":['
        for kind, track, start_us, end_us, number, correlation in _slices(extent, truth):
            what = descriptions[kind].format(number, correlation, track)
            when = f'"ts":{start_us},"dur":{end_us - start_us}'
            file.write(f'{separator}\n{{"ph":"X",{what},"tid":{track},{when}}}')
            separator = ","
        file.write("\n]}\n")
    return truth
