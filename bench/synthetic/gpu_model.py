"""The ops of one data-parallel training step of a transformer, and the GPU work of each.

The durations are invented. The names follow those of cuBLAS, CUTLASS, Eigen, ATen and NCCL,
because their length is much of what a reader has to get through.
"""

from dataclasses import dataclass
from enum import Enum, auto


class Phase(Enum):
    UPLOAD = auto()
    FORWARD = auto()
    BACKWARD = auto()
    ALL_REDUCE = auto()
    UPDATE = auto()
    DOWNLOAD = auto()


@dataclass(frozen=True)
class Work:
    """A kernel or copy, and the op that launches it, as each framework names them."""

    tf_type: str
    tf_kernel: str
    torch_ops: tuple[str, str]  # The outer op, and the one inside it that launches.
    torch_kernel: str
    mean_ns: int
    blocks: int = 0
    threads: int = 0
    registers: int = 0
    size_bytes: int = 0


# Hashed by identity: the writers look up each op's encoded text millions of times.
@dataclass(frozen=True, eq=False)
class Op:
    scope: str
    phase: Phase
    work: Work

    @property
    def is_copy(self) -> bool:
        return self.phase in (Phase.UPLOAD, Phase.DOWNLOAD)

    @property
    def in_graph(self) -> bool:
        return self.phase is Phase.UPDATE

    @property
    def torch_ops(self) -> tuple[str, str]:
        outer, inner = self.work.torch_ops
        if self.phase is Phase.BACKWARD:
            function = outer.removeprefix("aten::").title().replace("_", "")
            outer = f"autograd::engine::evaluate_function: {function}Backward0"
        return outer, inner

    @property
    def cuda_call(self) -> str:
        if self.in_graph:
            return "cudaGraphLaunch"
        return "cudaMemcpyAsync" if self.is_copy else "cudaLaunchKernel"


def _gemm(tile: str, layout: str, mean_ns: int) -> Work:
    kernel = f"ampere_fp16_s16816gemm_fp16_{tile}_ldg8_f2f_stages_32x3_{layout}"
    return Work("MatMul", kernel, ("aten::matmul", "aten::mm"), kernel, mean_ns, 432, 256, 234)


def _batched_gemm(layout: str) -> Work:
    config = f"cutlass_80_tensorop_f16_s16816gemm_f16_128x128_64x3_{layout}_align8"
    kernel = f"void cutlass::Kernel<{config}>({config}::Params)"
    ops = ("aten::matmul", "aten::bmm")
    return Work("BatchMatMulV2", kernel, ops, kernel, 38_000, 1024, 128, 168)


def _elementwise(tf_type: str, aten: str, functor: str, mean_ns: int) -> Work:
    tensor = "Eigen::TensorMap<Eigen::Tensor<Eigen::half, 1, 1, int>, 16, Eigen::MakePointer>"
    evaluator = (
        f"Eigen::TensorEvaluator<Eigen::TensorAssignOp<{tensor}, Eigen::TensorCwiseBinaryOp<"
        f"Eigen::internal::scalar_{functor}_op<Eigen::half, Eigen::half>, {tensor} const, "
        f"{tensor} const> const> const, Eigen::GpuDevice>"
    )
    tf_kernel = f"void Eigen::internal::EigenMetaKernel<{evaluator}, int>({evaluator}, int)"
    arguments = (
        f"at::native::CUDAFunctor_{functor}<c10::Half>, std::array<char*, 3ul>, "
        "TrivialOffsetCalculator<2, unsigned int>, TrivialOffsetCalculator<1, unsigned int>, "
        "at::native::memory::LoadWithoutCast, at::native::memory::StoreWithoutCast"
    )
    torch_kernel = f"void at::native::unrolled_elementwise_kernel<{arguments}>(int, {arguments})"
    ops = (f"aten::{aten}", f"aten::{aten}_")
    return Work(tf_type, tf_kernel, ops, torch_kernel, mean_ns, 4096, 128, 24)


def _all_reduce() -> Work:
    kernel = "ncclDevKernel_AllReduce_Sum_f16_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
    ops = ("c10d::allreduce_", "record_param_comms")
    return Work("CollectiveReduceV2", kernel, ops, kernel, 420_000, 24, 512, 96, 24 << 20)


_UPLOAD = Work(
    tf_type="_Send",
    tf_kernel="MemcpyH2D",
    torch_ops=("aten::to", "aten::copy_"),
    torch_kernel="Memcpy HtoD (Pinned -> Device)",
    mean_ns=180_000,
    size_bytes=4 << 20,
)
_DOWNLOAD = Work(
    tf_type="_Send",
    tf_kernel="MemcpyD2H",
    torch_ops=("aten::item", "aten::_local_scalar_dense"),
    torch_kernel="Memcpy DtoH (Device -> Pinned)",
    mean_ns=2_000,
    size_bytes=4,
)


def _layer(layout: str) -> list[tuple[str, Work]]:
    add = _elementwise("AddV2", "add", "sum", 7_000)
    return [
        ("attention/norm", _elementwise("Mul", "mul", "product", 9_000)),
        ("attention/qkv", _gemm("256x128", layout, 95_000)),
        ("attention/scores", _batched_gemm(layout)),
        ("attention/softmax", _elementwise("RealDiv", "div", "quotient", 21_000)),
        ("attention/context", _batched_gemm(layout)),
        ("attention/output", _gemm("128x128", layout, 36_000)),
        ("attention/residual", add),
        ("mlp/expand", _gemm("256x128", layout, 120_000)),
        ("mlp/activation", _elementwise("Maximum", "clamp_min", "max", 16_000)),
        ("mlp/contract", _gemm("128x256", layout, 118_000)),
        ("mlp/residual", add),
    ]


def training_step(layers: int) -> list[Op]:
    """Every op of a step, in the order in which the host runs them."""
    blocks = [f"transformer/block_{index}" for index in range(layers)]
    ops = [Op("batch", Phase.UPLOAD, _UPLOAD)]
    for block in blocks:
        ops += [Op(f"{block}/{part}", Phase.FORWARD, work) for part, work in _layer("nn")]
    for block in reversed(blocks):
        for part, work in reversed(_layer("nt")):
            ops.append(Op(f"gradient_tape/{block}/{part}", Phase.BACKWARD, work))
        ops.append(Op(f"all_reduce/{block}", Phase.ALL_REDUCE, _all_reduce()))
    update = _elementwise("AssignSubVariableOp", "sub", "difference", 12_000)
    for block in blocks:
        for weights in ("qkv", "output", "expand", "contract"):
            ops.append(Op(f"sgd/{block}/{weights}", Phase.UPDATE, update))
    return [*ops, Op("loss", Phase.DOWNLOAD, _DOWNLOAD)]
