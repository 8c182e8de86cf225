"""Runs a graph and its rewrite in real TensorFlow, on the CPU, and compares what they give.

TensorFlow's CPU kernels take NCHW only in part, through oneDNN. XLA takes it in every op, so it
runs the graphs that those kernels refuse.
"""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

GraphDef = Any
Arrays = dict[str, Any]

# Sums run in another order, which float32 shows in the fifth digit or so.
TOLERANCE = 1e-3
MOST_NOISE = 0.05
# oneDNN takes minutes over a ResNet50 in NCHW.
MOST_SLOW_CONVOLUTIONS = 20
NARROW_FLOATS = (tf.float16.as_datatype_enum, tf.bfloat16.as_datatype_enum)


@dataclass
class Agreement:
    error: float  # The largest difference, as a share of its output's largest value.
    runner: str
    # The same for the given graph against itself, with its inputs moved by a rounding error. It is
    # measured only where the error is large: a deep network's gradients magnify any rounding.
    noise: float = 0

    @property
    def holds(self) -> bool:
        return self.error <= max(TOLERANCE, min(3 * self.noise, MOST_NOISE))


def widen(attribute: Any) -> None:
    wide = tf.float32.as_datatype_enum
    if attribute.type in NARROW_FLOATS:
        attribute.type = wide
    for i, each in enumerate(attribute.list.type):
        if each in NARROW_FLOATS:
            attribute.list.type[i] = wide
    if attribute.tensor.dtype in NARROW_FLOATS:
        values = tf.make_ndarray(attribute.tensor).astype(np.float32)
        attribute.tensor.CopyFrom(tf.make_tensor_proto(values))


def for_the_cpu(graph: GraphDef) -> GraphDef:
    """Unplaced, with fixed random numbers, and in float32, as rounding to 16 bits hides faults."""
    copy = type(graph)()
    copy.CopyFrom(graph)
    for node in list(copy.node):
        node.device = ""
        for attribute in node.attr.values():
            widen(attribute)
        if node.op == "RandomUniform":
            seed = copy.node.add(name=f"{node.name}/fixed_seed", op="Const")
            seed.attr["dtype"].type = tf.int64.as_datatype_enum
            seed.attr["value"].tensor.CopyFrom(tf.make_tensor_proto([1, 2], tf.int64))
            node.op = "StatelessRandomUniform"
            node.input.insert(1, seed.name)
            for key in ("seed", "seed2"):
                node.attr.pop(key, None)
    return copy


def random_inputs(graph: GraphDef, open_size: int = 3) -> Arrays:
    """Weights are scaled to keep values near 1, and vectors are positive, as a variance must be."""
    weights = {node.input[1] for node in graph.node if "Conv" in node.op or node.op == "MatMul"}
    inputs = {}
    for node in graph.node:
        # Freezing leaves placeholders that nothing needs, and gives them no shape.
        if node.op != "Placeholder" or node.attr["shape"].shape.unknown_rank:
            continue
        shape = [open_size if n is None else n for n in tf.TensorShape(node.attr["shape"].shape)]
        values = np.random.default_rng(zlib.crc32(node.name.encode())).normal(size=shape)
        if len(shape) == 1:
            values = 0.5 + np.abs(values) / 4
        elif node.name in weights:
            values = values / np.sqrt(np.prod(shape[:-1]))
        inputs[f"{node.name}:0"] = np.asarray(
            values, tf.as_dtype(node.attr["dtype"].type).as_numpy_dtype
        )
    return inputs


def run_with_kernels(graph: GraphDef, inputs: Arrays, outputs: list[str]) -> list[Any]:
    # Grappler could otherwise mend a wrong graph, or convert it back.
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        tf.import_graph_def(graph, name="")
        return list(session.run(outputs, inputs))


def run_with_xla(graph: GraphDef, inputs: Arrays, outputs: list[str]) -> list[Any]:
    def model(*tensors: Any) -> Any:
        return tf.import_graph_def(graph, dict(zip(inputs, tensors, strict=True)), outputs)

    compiled = tf.function(model, jit_compile=True, autograph=False)
    return [each.numpy() for each in compiled(*map(tf.constant, inputs.values()))]


def largest_error(expected: list[Any], found: list[Any]) -> float:
    scales = [float(np.abs(each.astype(np.float64)).max(initial=0)) for each in expected]
    if not np.isfinite(scales).all() or max(scales) == 0:
        raise ValueError("the given graph's results are all zero or not finite, and prove nothing")
    errors = []
    for want, got, scale in zip(expected, found, scales, strict=True):
        if (want.shape, want.dtype) != (got.shape, got.dtype) or not np.isfinite(got).all():
            return np.inf
        # A gradient that is zero in theory, as of a bias before a batch norm, is all rounding.
        difference = np.abs(want.astype(np.float64) - got).max(initial=0)
        errors.append(float(difference / max(scale, max(scales) / 100)))
    return max(errors)


def run(graph: GraphDef, inputs: Arrays, outputs: list[str]) -> tuple[list[Any], str]:
    """The results, and what gave them."""
    formats = [node.attr["data_format"].s for node in graph.node if node.op == "Conv2D"]
    # XLA draws other random numbers than the kernels do, so it then runs both graphs.
    is_random = any("Random" in node.op for node in graph.node)
    if not is_random and formats.count(b"NCHW") <= MOST_SLOW_CONVOLUTIONS:
        try:
            return run_with_kernels(graph, inputs, outputs), "kernels"
        except (tf.errors.InvalidArgumentError, tf.errors.UnimplementedError) as error:
            if not any(word in error.message for word in ("NHWC", "NCHW", "NDHWC", "NCDHW")):
                raise
    return run_with_xla(graph, inputs, outputs), "XLA"


def nudged(inputs: Arrays) -> Arrays:
    return {
        name: np.nextafter(values, np.float32(0)) if values.dtype == np.float32 else values
        for name, values in inputs.items()
    }


def compare_results(given: GraphDef, rewritten: GraphDef, outputs: list[str]) -> Agreement:
    given, rewritten = for_the_cpu(given), for_the_cpu(rewritten)
    inputs = random_inputs(given)
    tensors = [f"{name}:0" for name in outputs]
    expected, _ = run(given, inputs, tensors)
    found, runner = run(rewritten, inputs, tensors)
    agreement = Agreement(largest_error(expected, found), runner)
    if not agreement.holds:
        agreement.noise = largest_error(expected, run(given, nudged(inputs), tensors)[0])
    if agreement.holds:
        return agreement
    # With oneDNN on, the kernels get the odd given graph wrong, so XLA has the last word.
    expected, found = (run_with_xla(each, inputs, tensors) for each in (given, rewritten))
    return Agreement(largest_error(expected, found), "XLA after the kernels differed")
