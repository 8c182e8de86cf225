"""The inputs that several benchmarks share."""

from functools import partial

from bench.inputs import Input
from bench.recorded.tensorflow_mlp import record_mlp
from bench.recorded.tensorflow_session import record_run_metadata
from bench.recorded.torch_mlp import record_torch_mlp
from bench.synthetic.gpu_job import Job
from bench.synthetic.gpu_kineto import write_kineto_traces
from bench.synthetic.gpu_nsight import write_nsight_export
from bench.synthetic.gpu_xspace import write_xspaces

CPU_XSPACE = Input("cpu-xspace", partial(record_mlp, 5_600_000))
GPU_XSPACE = Input("gpu-xspace", partial(write_xspaces, Job(ranks=1, steps=3150)))
CPU_KINETO = Input("cpu-kineto", partial(record_torch_mlp, 300_000_000))
GPU_KINETO = Input("gpu-kineto", partial(write_kineto_traces, Job(ranks=1, steps=195)))
GPU_NSIGHT = Input("gpu-nsight", partial(write_nsight_export, Job(ranks=1, steps=1000)))
RUN_METADATA = Input("run-metadata", partial(record_run_metadata, 119_000_000))
