"""Sets `opscope layout --rewrite` beside TensorFlow's own optimizer, and checks its results.

python -m bench.layout_rewrite FOLDER      # each FOLDER/NAME/before.pbtxt, .pb or .pb.gz
python -m bench.layout_rewrite --random 100

Both graphs go through all of Grappler's passes on a virtual GPU, as they would when loaded, and
TensorFlow's shape inference sizes the transposes that are left.
"""

import argparse
import gzip
import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Without oneDNN, hardly any CPU kernel takes NCHW.
if __name__ == "__main__":
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

import tensorflow as tf
from google.protobuf import text_format

from bench.layout_graphs import GPU, added_transposes, export, optimize
from bench.layout_layers import RichNetwork
from bench.layout_results import Agreement, GraphDef, compare_results

# The first on which Grappler tries to convert a graph: NCHW is its target on the one, and for
# float16 NHWC on the other.
CAPABILITIES = ("6.0", "7.0")


@dataclass
class Transposes:
    count: int
    bytes: int


@dataclass
class Trial:
    given: Transposes | None  # None if the pass fails, or a size is open.
    rewritten: Transposes | None
    added_later: int  # By the layout pass, to the rewritten graph.
    agreement: Agreement


def rewrite(opscope: Path, graph: GraphDef, capability: str, *flags: str) -> GraphDef:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.pb")
        command = [str(opscope), "layout", "-", "--gpu", capability, "--rewrite", str(out), *flags]
        done = subprocess.run(command, input=graph.SerializeToString(), capture_output=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr.decode())
        return tf.compat.v1.GraphDef.FromString(out.read_bytes())


def with_fetches(graph: GraphDef, outputs: list[str]) -> Any:
    meta_graph = tf.compat.v1.MetaGraphDef(graph_def=graph)
    meta_graph.collection_def["train_op"].node_list.value.extend(outputs)
    for node in meta_graph.graph_def.node:
        node.device = node.device or GPU
    return meta_graph


def moved_by(graph: GraphDef | None) -> Transposes | None:
    """Leaves out those that move only axes of size 1, which TensorFlow's kernel does not copy."""
    if graph is None:
        return None
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(graph, name="")
    moved = Transposes(0, 0)
    for op in imported.get_operations():
        if op.type != "Transpose":
            continue
        tensor, order = op.inputs[0], tf.get_static_value(op.inputs[1])
        if order is None or not tensor.shape.is_fully_defined():
            return None
        long_axes = [axis for axis in order if tensor.shape[axis] != 1]
        if long_axes != sorted(long_axes):
            moved.count += 1
            moved.bytes += tensor.shape.num_elements() * tensor.dtype.size
    return moved


def try_rewrite(opscope: Path, graph: GraphDef, outputs: list[str], capability: str) -> Trial:
    rewritten = rewrite(opscope, graph, capability, "--fetch", ",".join(outputs))
    needed = tf.compat.v1.graph_util.extract_sub_graph(graph, outputs)
    before, after = (
        optimize(with_fetches(each, outputs), capability, passes=()) for each in (needed, rewritten)
    )
    added = added_transposes(optimize(with_fetches(rewritten, outputs), capability))
    agreement = compare_results(needed, rewritten, outputs)
    return Trial(moved_by(before), moved_by(after), len(added), agreement)


def try_random(opscope: Path, seed: int) -> Trial:
    network = RichNetwork(seed)
    meta_graph = export(network.build)
    outputs = list(meta_graph.collection_def["train_op"].node_list.value)
    return try_rewrite(opscope, meta_graph.graph_def, outputs, network.capability)


def faults_of(trial: Trial) -> list[str]:
    faults = []
    if not trial.agreement.holds:
        faults.append(f"results differ by {trial.agreement.error:.1e}")
    if trial.given and trial.rewritten and trial.rewritten.bytes > trial.given.bytes:
        faults.append(f"{trial.rewritten} against Grappler's {trial.given}")
    if trial.added_later:
        faults.append(f"the layout pass adds {trial.added_later} more")
    return faults


def report_random(opscope: Path, seeds: range) -> int:
    totals: Counter[str] = Counter()
    errors, shares = [], []
    for seed in seeds:
        trial = try_random(opscope, seed)
        if faults := faults_of(trial):
            print(f"seed {seed}: {'; '.join(faults)}", flush=True)
        totals["with a fault"] += bool(faults)
        totals[f"run by {trial.agreement.runner}"] += 1
        errors.append(trial.agreement.error)
        if trial.given and trial.rewritten and trial.given.bytes > 0:
            shares.append(trial.rewritten.bytes / trial.given.bytes)
    print(f"TensorFlow {tf.__version__}, {len(seeds)} graphs: {dict(totals)}")
    print(f"The largest error is {max(errors):.0e}.")
    print(
        f"Of the {len(shares)} with fixed sizes in which Grappler leaves a transpose, "
        f"{sum(share < 1 for share in shares)} move fewer bytes and "
        f"{sum(share > 1 for share in shares)} more; "
        f"the mean is {statistics.fmean(shares):.0%} of Grappler's."
    )
    return 1 if totals["with a fault"] else 0


def read_graph(path: Path) -> GraphDef:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if ".pbtxt" in path.suffixes:
        return text_format.Parse(content, tf.compat.v1.GraphDef())
    return tf.compat.v1.GraphDef.FromString(content)


def outputs_of(graph: GraphDef) -> list[str]:
    """The identities that nothing reads. Other such nodes are gradients that nobody asked for."""
    read = {name.lstrip("^").partition(":")[0] for node in graph.node for name in node.input}
    unread = [node for node in graph.node if node.name not in read]
    return [node.name for node in unread if node.op == "Identity"] or [node.name for node in unread]


def capability_for(graph: GraphDef, outputs: list[str]) -> str | None:
    for capability in CAPABILITIES:
        after = optimize(with_fetches(graph, outputs), capability)
        if after is None or added_transposes(after):
            return capability
    return None


def describe(moved: Transposes | None) -> str:
    return f"{moved.count} | {moved.bytes / 1024:,.0f}" if moved else "fails | "


def report_folder(opscope: Path, folder: Path, skipped: list[str]) -> int:
    print(
        "| graph | GPU | Grappler: transposes | KiB | rewritten: transposes | KiB | bytes | error |"
    )
    print("|---|---|--:|--:|--:|--:|--:|---|")
    seen, failed = [], False
    for path in sorted(folder.glob("*/before.*")):
        if any(part in path.parent.name for part in skipped):
            continue
        graph = read_graph(path)
        outputs = outputs_of(graph)
        if graph in seen or not (capability := capability_for(graph, outputs)):
            continue
        seen.append(graph)
        trial = try_rewrite(opscope, graph, outputs, capability)
        given, rewritten, agreement = trial.given, trial.rewritten, trial.agreement
        share = (
            f"{rewritten.bytes / given.bytes:.0%}" if given and rewritten and given.bytes else ""
        )
        error = f"{agreement.error:.0e}" if agreement.error else "0"
        error += f" (noise {agreement.noise:.0e})" if agreement.noise else ""
        cells = [path.parent.name, capability, describe(given), describe(rewritten), share]
        print(f"| {' | '.join(cells)} | {error}, {agreement.runner} |", flush=True)
        for fault in faults_of(trial):
            print(f"{path}: {fault}", file=sys.stderr)
            failed = True
    return 1 if failed or not seen else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opscope", type=Path, default=Path("build/opscope"))
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--skip", action="append", default=[], help="part of a graph's name")
    graphs = parser.add_mutually_exclusive_group(required=True)
    graphs.add_argument("folder", type=Path, nargs="?")
    graphs.add_argument("--random", type=int, metavar="N")
    options = parser.parse_args()
    tf.get_logger().setLevel("ERROR")
    if options.folder:
        return report_folder(options.opscope, options.folder, options.skip)
    return report_random(
        options.opscope, range(options.first_seed, options.first_seed + options.random)
    )


if __name__ == "__main__":
    sys.exit(main())
