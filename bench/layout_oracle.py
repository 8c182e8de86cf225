"""Checks `opscope layout GRAPH` against TensorFlow's real layout optimizer, on random graphs.

python -m bench.layout_oracle --graphs 300
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf

from bench.layout_graphs import RandomNetwork, added_transposes, export, optimize


@dataclass
class Comparison:
    faults: list[str]
    transposes: int
    pass_failed: bool
    sizes_checked: int


def predict(opscope: Path, meta_graph: Any, capability: str) -> Any:
    """What opscope says of the graph, once the shapes that Python recorded in it are gone."""
    bare = type(meta_graph)()
    bare.CopyFrom(meta_graph)
    for node in bare.graph_def.node:
        node.attr.pop("_output_shapes", None)
    command = [str(opscope), "layout", "-", "--gpu", capability, "--batch", "2", "--format", "json"]
    command += ["--fold", "no"]  # The real pass runs alone too.
    done = subprocess.run(command, input=bare.SerializeToString(), capture_output=True, check=True)
    return json.loads(done.stdout)


def transposed_shapes(before: Any, after: Any) -> dict[str, Any]:
    """By transpose: the shape that Python gave its input, in the model's layout."""
    recorded = {node.name: node.attr["_output_shapes"].list.shape for node in before.node}
    shapes = {}
    for node in after.node if after else []:
        producer, _, port = (node.input[0] if node.input else "").partition(":")
        if node.op == "Transpose" and producer in recorded:
            shapes[node.name] = tf.TensorShape(recorded[producer][int(port or 0)])
    return shapes


def compare(opscope: Path, seed: int) -> Comparison:
    network = RandomNetwork(seed)
    meta_graph = export(network.build)
    after = optimize(meta_graph, network.capability)
    real = added_transposes(after)
    answer = predict(opscope, meta_graph, network.capability)
    rows = {
        row["op"]: row for row in answer["tables"]["transposes"] if row["source"] == "optimizer"
    }

    faults = [f"missed {name}" for name in sorted(real - rows.keys())]
    faults += [f"invented {name}" for name in sorted(rows.keys() - real)]
    failed = after is None
    if failed != any(finding["id"] == "layout-fails" for finding in answer["findings"]):
        faults.append("missed the failure" if failed else "invented a failure")

    shapes = transposed_shapes(meta_graph.graph_def, after)
    checked = [name for name in real & rows.keys() if shapes.get(name)]
    for name in checked:
        ours = json.loads((rows[name]["shape"] or "null").replace("?", "null"))
        known = [size for size in shapes[name] if size is not None]
        if not shapes[name].is_compatible_with(ours) or len(known) > sum(map(bool, ours or [])):
            faults.append(f"{name} moves {shapes[name]}, not {ours}")
    return Comparison(faults, len(real), failed, len(checked))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--opscope", type=Path, default=Path("build/opscope"))
    parser.add_argument("--graphs", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    totals: Counter[str] = Counter()
    for seed in range(options.first_seed, options.first_seed + options.graphs):
        result = compare(options.opscope, seed)
        if result.faults:
            print(f"seed {seed}: {'; '.join(result.faults[:4])}", flush=True)
        totals["graphs that differ"] += bool(result.faults)
        totals["graphs that the pass changes"] += result.transposes > 0
        totals["graphs that fail the pass"] += result.pass_failed
        totals["transposes"] += result.transposes
        totals["shapes checked"] += result.sizes_checked
    print(f"TensorFlow {tf.__version__}, {options.graphs} graphs: {dict(totals)}")
    return 1 if totals["graphs that differ"] else 0


if __name__ == "__main__":
    sys.exit(main())
