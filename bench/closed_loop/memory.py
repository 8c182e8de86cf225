"""Do the changes that `memory` advises free what it says? Prints a Markdown table.

Exits with 1 if one is missed, or priced badly.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from bench.closed_loop import known_memory
from bench.closed_loop.arguments import parser_for

TOLERANCE = 0.15
CHANGES = {"batch": "half", "checkpointing": "checkpoint"}


class Recording(NamedTuple):
    tables: dict[str, list[dict[str, Any]]]
    printed: str

    @property
    def peak_bytes(self) -> int:
        return int(self.tables["allocators"][0]["peak_bytes"])


def record(opscope: Path, *arguments: str) -> Recording:
    settings = {"JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": "", "NO_GCE_CHECK": "true"}
    with tempfile.TemporaryDirectory() as folder:
        command = [str(opscope), "record", "-o", folder, "--no-report", "--", sys.executable]
        printed = subprocess.run(
            [*command, known_memory.__file__, *arguments],
            env={**os.environ, **settings, "TF_CPU_ALLOCATOR_USE_BFC": "true"},
            capture_output=True,
            text=True,
            check=True,
        ).stdout
        result = subprocess.check_output([opscope, "memory", folder, "--format", "json"])
    return Recording(json.loads(result)["tables"], printed)


def main() -> int:
    opscope = parser_for("memory", __doc__).parse_args().opscope
    print("| framework | change | peak | predicted | freed | error |", "|---" * 6 + "|", sep="\n")
    is_right = True
    for framework in known_memory.PROGRAMS:
        before = record(opscope, framework)
        savings = {row["change"]: row["freed_bytes"] for row in before.tables["savings"]}
        for change, argument in CHANGES.items():
            freed = before.peak_bytes - record(opscope, framework, argument).peak_bytes
            predicted = savings.get(change, 0)
            # A change that frees nothing must not be advised.
            miss = predicted / freed - 1 if freed > 0 else float(predicted > 0)
            sizes = (f"{each / 2**20:.1f} MiB" for each in (before.peak_bytes, predicted, freed))
            print(f"| {framework} | {change} | {' | '.join(sizes)} | {miss:+.0%} |", flush=True)
            is_right &= abs(miss) <= TOLERANCE
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
