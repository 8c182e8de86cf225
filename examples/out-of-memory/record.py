"""Runs each framework out of memory on a CPU, and keeps its log. Usage: record.py [FOLDER]"""

import os
import re
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import recording

MIB = 1 << 20
LIMIT_MIB = 64
BLOCK_MIB = 4
BLOCKS = 14
REQUEST_MIB = 16
IMPOSSIBLE_BYTES = 1 << 47

FILL = f"""
import tensorflow as tf
block = lambda mib: tf.random.uniform([mib, {MIB // 4}])
blocks = [block({BLOCK_MIB}) for _ in range({BLOCKS})]
"""
PROGRAMS = {
    "tensorflow-full": f"{FILL}\nblock({REQUEST_MIB})",
    "tensorflow-fragmented": f"{FILL}\ndel blocks[::2]\nblock({REQUEST_MIB})",
    "pytorch": f"import torch\ntorch.empty({IMPOSSIBLE_BYTES}, dtype=torch.uint8)",
    "jax": f"import jax\njax.numpy.ones({IMPOSSIBLE_BYTES}, 'uint8').block_until_ready()",
}
# The allocator that TensorFlow uses on a GPU, held to a small limit.
ENVIRONMENT = {"TF_CPU_ALLOCATOR_USE_BFC": "true", "TF_CPU_BFC_MEM_LIMIT_IN_MB": str(LIMIT_MIB)}


def main(folder: Path) -> None:
    for name, program in PROGRAMS.items():
        done = subprocess.run(
            [sys.executable, "-c", program],
            env=os.environ | ENVIRONMENT,
            capture_output=True,
            check=False,
        )
        log = re.sub(rb'File "/[^"]*/', b'File "', done.stderr)
        recording.save(folder / f"{name}.txt", log)
    recording.write_truth(
        folder,
        {
            "limit_bytes": LIMIT_MIB * MIB,
            "block_bytes": BLOCK_MIB * MIB,
            "blocks": BLOCKS,
            "request_bytes": REQUEST_MIB * MIB,
            "impossible_bytes": IMPOSSIBLE_BYTES,
            "from": "What the programs in record.py ask for.",
        },
    )


if __name__ == "__main__":
    main(recording.output_folder(__file__))
