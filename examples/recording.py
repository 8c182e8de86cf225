"""What every record.py shares: where files go, truth.json, and keeping the machine out of them.

Import this before a framework: it sets the environment that the frameworks read as they load.
"""

import getpass
import gzip
import json
import os
import re
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

# Without these, TensorFlow and JAX look for a cloud metadata service.
os.environ["NO_GCE_CHECK"] = "true"
os.environ["JAX_PLATFORMS"] = "cpu"

HOST = "example"
TOP_OPS = 8
# XSpace field 4, length-delimited.
HOSTNAMES_TAG = 4 << 3 | 2
# A shorter host or user name ("vm", "root") turns up in any profile by chance.
SHORTEST_TELLING_NAME = 5


def output_folder(script: str) -> Path:
    """The folder named on the command line, or else the script's own."""
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(script).parent
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()


@contextmanager
def stopwatch(laps_us: list[float]) -> Iterator[None]:
    """Appends the duration of the block to laps_us."""
    start_ns = time.perf_counter_ns()
    yield
    laps_us.append(round((time.perf_counter_ns() - start_ns) / 1000, 1))


def top_ops(executions: Iterable[tuple[str, int, float]]) -> dict[str, dict[str, float]]:
    """Sums (name, count, self_us) rows by name, and keeps the costliest."""
    sums: dict[str, tuple[int, float]] = {}
    for name, count, self_us in executions:
        count_before, us_before = sums.get(name, (0, 0.0))
        sums[name] = (count_before + count, us_before + self_us)
    ranked = sorted(sums.items(), key=lambda item: -item[1][1])[:TOP_OPS]
    return {name: {"count": count, "self_us": round(us, 3)} for name, (count, us) in ranked}


def write_truth(folder: Path, truth: dict[str, object]) -> None:
    (folder / "truth.json").write_text(json.dumps(truth, indent=2) + "\n")


def save(path: Path, content: bytes) -> None:
    """Writes a profile, gzipped if its name says so. Refuses one that identifies this machine."""
    private = {sys.prefix, sys.base_prefix, str(Path.home()), str(Path(__file__).resolve().parent)}
    private |= {tempfile.gettempdir() + os.sep, socket.gethostname(), getpass.getuser()} - {HOST}
    for text in private:
        if len(text) >= SHORTEST_TELLING_NAME and text.encode() in content:
            raise SystemExit(f"{path.name} would contain {text!r}: not written.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)


def replace_json_string(trace: bytes, key: str, value: str) -> bytes:
    """Edits the text, since parsing and printing it would lose the producer's own layout."""
    pattern = rb'("%s"\s*:\s*)"(?:[^"\\]|\\.)*"' % key.encode()
    return re.sub(pattern, lambda match: match[1] + json.dumps(value).encode(), trace)


def save_log_folder(scratch: Path, folder: Path) -> Path:
    """Copies the one run under scratch to folder, under the host HOST. Returns the XSpace's path.

    The run gets a fixed name, so that recording again replaces it and touches nothing else.
    """
    (xspace,) = scratch.glob("plugins/profile/*/*.xplane.pb")
    run = folder / "plugins" / "profile" / "run"
    shutil.rmtree(run, ignore_errors=True)
    save(run / f"{HOST}.xplane.pb", _rename_host(xspace.read_bytes()))
    for twin in xspace.parent.glob("*.trace.json.gz"):
        save(run / f"{HOST}.trace.json.gz", gzip.decompress(twin.read_bytes()))
    return run / f"{HOST}.xplane.pb"


def _rename_host(xspace: bytes) -> bytes:
    """Rewrites XSpace.hostnames and leaves every other byte as the framework wrote it."""
    renamed = bytearray()
    start = 0
    while start < len(xspace):
        # Every field of XSpace is a one-byte tag, a varint length, and that many bytes.
        end, length, shift = start + 1, 0, 0
        while shift == 0 or xspace[end - 1] & 0x80:
            length |= (xspace[end] & 0x7F) << shift
            end, shift = end + 1, shift + 7
        end += length
        if xspace[start] == HOSTNAMES_TAG:
            renamed += bytes([HOSTNAMES_TAG, len(HOST)]) + HOST.encode()
        else:
            renamed += xspace[start:end]
        start = end
    return bytes(renamed)
