"""Runs the program's tasks on a Dask cluster: driver.py SCHEDULER FOLDER PROGRAM PARENT.

src/session/cluster/exchange.h describes the folder. The program carries a copy of this file, so it
imports nothing of opscope's.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

# Dask's own default leaves someone who mistyped the address waiting for half a minute.
_CONNECT_WITHIN = os.environ.get("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "10s")
# A cluster that scales on demand can take minutes to start its first worker.
_MENTION_NO_WORKERS_AFTER_S = 5
_GIVE_UP_ON_WORKERS_AFTER_S = float(os.environ.get("OPSCOPE_CLUSTER_PATIENCE_S", "600"))
_LOOK_EVERY_S = 0.02


class ClusterError(Exception):
    """The message is for the user."""


class _SchedulerLostError(ClusterError):
    def __init__(self, address: str) -> None:
        super().__init__(f"lost the Dask scheduler at {address}.")


class Remote(NamedTuple):
    """Where the files are, if not on a shared disk. The program knows only `shown`."""

    address: str
    shown: str  # Without a password or a signature.
    storage_options: Mapping[str, Any]


def _program_on_worker(clients_program: str) -> str:
    package = importlib.util.find_spec("opscope")
    packaged = (
        str(Path(package.origin).parent / "bin/opscope") if package and package.origin else ""
    )
    for name in (os.environ.get("OPSCOPE_PROGRAM"), packaged, clients_program, "opscope"):
        found = shutil.which(name) if name else None
        if found:
            return found
    raise ClusterError("opscope is not installed on the worker. Install its wheel on each.")


def _local_copy(place: str, copy: Path, remote: Remote) -> str:
    if place.startswith("/"):
        return place
    import fsspec

    address = remote.address + place[len(remote.shown) :]
    store, name = fsspec.core.url_to_fs(address, **remote.storage_options)
    store.get_file(name, str(copy))
    return str(copy)


def _reduce(task: bytes, places: list[str], program: str, remote: Remote) -> tuple[bytes, str]:
    """On a worker: the summary, or else why there is none."""
    try:
        with tempfile.TemporaryDirectory(prefix="opscope-") as folder:
            files = [
                _local_copy(place, Path(folder, str(number)), remote)
                for number, place in enumerate(places)
            ]
            # Dask gives each task one thread.
            command = [_program_on_worker(program), "reduce", "--threads", "1", "--", *files]
            done = subprocess.run(command, input=task, capture_output=True, check=False)
    except Exception as error:  # Each file system has its own.
        return b"", str(error).replace(remote.address, remote.shown) or type(error).__name__
    if done.returncode < 0:
        return b"", f"opscope was ended by signal {-done.returncode}, perhaps for lack of memory."
    if done.returncode > 0:
        message = done.stderr.decode(errors="replace").strip().replace("opscope: ", "", 1)
        return b"", message or f"opscope exited with status {done.returncode}."
    return done.stdout, ""


def _write(path: Path, content: bytes) -> None:
    partial = path.with_name(path.name + ".partial")
    partial.write_bytes(content)
    partial.replace(path)


def _hand_back(future: Any, stem: Path, scheduler: str) -> None:
    try:
        summary, failure = future.result()
    except Exception as error:  # Such as every worker that tried it dying.
        # No fault of this file: no other can be reduced either.
        if getattr(error, "reason", None) == "scheduler-connection-lost":
            raise _SchedulerLostError(scheduler) from error
        summary, failure = b"", f"{type(error).__name__}: {error}"
    if failure:
        _write(stem.with_suffix(".failure"), failure.encode(errors="replace"))
    else:
        _write(stem.with_suffix(".summary"), summary)


class _Watch:
    """Notices that no reply can come."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._asked_at = self._had_workers_at = time.monotonic()
        self._has_said_so = False

    def check(self) -> None:
        now = time.monotonic()
        if self._client.status != "running":
            raise _SchedulerLostError(self._address)
        if now - self._asked_at < 1:
            return
        self._asked_at = now
        try:
            has_workers = bool(self._client.nthreads())
        except OSError as error:
            raise _SchedulerLostError(self._address) from error
        if has_workers:
            self._had_workers_at = now
        elif now - self._had_workers_at > _GIVE_UP_ON_WORKERS_AFTER_S:
            raise ClusterError(
                f"the Dask cluster at {self._address} has no workers.\n"
                f"Start some with: dask worker {self._address}"
            )
        elif now - self._had_workers_at > _MENTION_NO_WORKERS_AFTER_S and not self._has_said_so:
            print(f"opscope: waiting for a worker to join {self._address}", file=sys.stderr)
            self._has_said_so = True


def _run_tasks(
    client: Any,
    folder: Path,
    program: str,
    remote: Remote,
    is_wanted: Callable[[], bool],
) -> None:
    import cloudpickle

    # Sent whole, so that the scheduler and the workers need not have this file. Dask turns to
    # cloudpickle only for what pickle refuses, such as a local function.
    cloudpickle.register_pickle_by_value(sys.modules[__name__])

    def opscope_reduce(task: bytes, places: list[str]) -> tuple[bytes, str]:
        return _reduce(task, places, program, remote)

    scheduler = client.scheduler.address
    watch = _Watch(client, scheduler)
    awaited = {}
    for number in range(int((folder / "count").read_text())):
        stem = folder / str(number)
        places = os.fsdecode(stem.with_suffix(".files").read_bytes()).split("\0")[:-1]
        task = stem.with_suffix(".task").read_bytes()
        awaited[stem] = client.submit(opscope_reduce, task, places, pure=False)
    while awaited and is_wanted():
        watch.check()
        done = [stem for stem, future in awaited.items() if future.done()]
        for stem in done:
            # Since then it may have gone with its worker, to be computed again.
            if awaited[stem].done():
                _hand_back(awaited.pop(stem), stem, scheduler)
        if not done:
            time.sleep(_LOOK_EVERY_S)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise ClusterError(
            f"--cluster needs Dask, which {sys.executable} lacks.\n"
            f"Run: {sys.executable} -m pip install distributed"
        ) from error
    try:
        return Client(address, timeout=_CONNECT_WITHIN, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"no Dask scheduler answers at {address}: {error}\n"
            "Give the address that `dask scheduler` printed, such as tcp://10.0.0.5:8786."
        ) from error


def drive(
    cluster: Any,
    folder: Path,
    program: str,
    remote: Remote,
    is_wanted: Callable[[], bool],
) -> None:
    """`cluster` is an address or a Client. A failure goes to the program, which reports it."""
    try:
        with contextlib.ExitStack() as stack:
            client = stack.enter_context(_connect(cluster)) if isinstance(cluster, str) else cluster
            _run_tasks(client, folder, program, remote, is_wanted)
    except Exception as error:
        known = isinstance(error, ClusterError)
        message = str(error) if known else f"the Dask cluster failed: {error!r}"
        with contextlib.suppress(OSError):  # The program has gone, and its folder too.
            _write(folder / "failure", message.encode(errors="replace"))


def _main(scheduler: str, folder: str, program: str, parent: str) -> None:
    def has_parent() -> bool:
        return os.getppid() == int(parent)

    try:
        drive(scheduler, Path(folder), program, Remote("", "", {}), has_parent)
    except KeyboardInterrupt:
        parent = "0"
    if not has_parent():
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _main(*sys.argv[1:])
