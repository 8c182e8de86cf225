"""Runs one command with its files reduced on a Dask cluster. Users reach it through `cluster=`."""

from __future__ import annotations

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from .._program import program
from .._remote import is_address
from ..errors import Error
from .driver import drive
from .heads import fetch_heads

_LOOK_EVERY_S = 0.01
# Their values may look like addresses.
_TEXT_FLAGS = ("--cluster", "--match", "--run")


def _stand_in(words: list[str], options: Mapping[str, Any], folder: Path) -> dict[str, str]:
    """Replaces an address among the words, and returns what tells the program of that."""
    for at, word in enumerate(words):
        if not is_address(word) or (at > 0 and words[at - 1] in _TEXT_FLAGS):
            continue
        if word.startswith("file://"):
            words[at] = word[len("file://") :]
            return {}
        words[at] = str(fetch_heads(word, options, folder))
        parent = word.rstrip("/").rpartition("/")[0]
        return {"OPSCOPE_CLUSTER_HEADS": str(folder), "OPSCOPE_CLUSTER_REMOTE": parent}
    return {}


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
        variables = _stand_in(words, storage_options, Path(scratch, "heads"))
        variables["OPSCOPE_CLUSTER_EXCHANGE"] = str(exchange)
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
                    drive(
                        cluster,
                        exchange,
                        str(program()),
                        storage_options,
                        lambda: child.poll() is None,
                    )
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
    return _run(list(argv), address, {})
