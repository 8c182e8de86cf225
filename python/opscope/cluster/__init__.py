"""Runs one command with its files reduced on a Dask cluster. Users reach it through `cluster=`."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from .._program import program
from .._remote import is_address, without_secrets
from ..errors import Error
from .driver import Remote, drive
from .heads import fetch_heads

_LOOK_EVERY_S = 0.01
# Their values may look like addresses.
_TEXT_FLAGS = ("--cluster", "--match", "--run")


def _stand_in(words: list[str], options: Mapping[str, Any], folder: Path) -> Remote:
    """Replaces an address among the words with the heads of its files."""
    for at, word in enumerate(words):
        if not is_address(word) or (at > 0 and words[at - 1] in _TEXT_FLAGS):
            continue
        if word.startswith("file://"):
            words[at] = word[len("file://") :]
            break
        words[at] = str(fetch_heads(word, options, folder))
        return Remote(word.rstrip("/"), without_secrets(word).rstrip("/"), options)
    return Remote("", "", {})


def _run(
    words: list[str],
    cluster: Any,
    storage_options: Mapping[str, Any],
    output: IO[bytes] | None = None,
    errors: IO[bytes] | None = None,
) -> int:
    with tempfile.TemporaryDirectory(prefix="opscope-") as scratch:
        exchange = Path(scratch, "exchange")
        exchange.mkdir()
        heads = Path(scratch, "heads")
        remote = _stand_in(words, storage_options, heads)
        variables = {
            "OPSCOPE_CLUSTER_EXCHANGE": str(exchange),
            "OPSCOPE_CLUSTER_HEADS": str(heads),
            "OPSCOPE_CLUSTER_REMOTE": remote.shown.rpartition("/")[0],
        }
        with subprocess.Popen(
            [str(program()), *words],
            env={**os.environ, **variables},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
        ) as child:
            try:
                while child.poll() is None and not (exchange / "count").exists():
                    time.sleep(_LOOK_EVERY_S)
                if child.poll() is None:
                    drive(cluster, exchange, str(program()), remote, lambda: child.poll() is None)
                return child.wait()
            finally:
                child.kill()


def run(
    argv: Sequence[str], cluster: Any, storage_options: Mapping[str, Any] | None = None
) -> subprocess.CompletedProcess[bytes]:
    """`cluster` is a scheduler's address, a `distributed.Client`, or a cluster object."""
    if hasattr(cluster, "get_client"):
        cluster = cluster.get_client()
    if not isinstance(cluster, str) and not hasattr(cluster, "submit"):
        raise Error(f"cluster takes a scheduler's address or a Dask Client, not {cluster!r}.")
    address = cluster if isinstance(cluster, str) else cluster.scheduler.address
    words = [argv[0], f"--cluster={address}", *argv[1:]]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        status = _run(words, cluster, storage_options or {}, output, errors)
        output.seek(0)
        errors.seek(0)
        return subprocess.CompletedProcess(words, status, output.read(), errors.read())


def main(argv: Sequence[str]) -> int:
    """The wheel's command, when it has --cluster."""
    address = ""
    for previous, word in zip(["", *argv], argv):
        if previous == "--cluster" or word.startswith("--cluster="):
            address = word.replace("--cluster=", "", 1)
    # Slurm and CI end a job this way, and its folder must still be removed.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    status = _run(list(argv), address, {})
    return status if status >= 0 else 128 - status
