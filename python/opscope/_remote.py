"""Addresses such as s3://bucket/logs, as local copies that are kept between commands.

Each address has an entry in the cache: the copy, and a record of which version of each file it
holds. Only what has changed is fetched again.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import Any

from .errors import Error

_ADDRESS = re.compile(r"([a-z][a-z0-9+]*::)*[a-z][a-z0-9+._-]+://")
# Checkpoints and data often lie beside profiles, and are far larger.
_NEVER_A_PROFILE = re.compile(
    r"\.(ckpt|pt|pth|distcp|safetensors|h5|hdf5|keras|npy|npz|pkl|msgpack|onnx|index"
    r"|data-\d+-of-\d+|tfrecords?(-\d+-of-\d+)?|parquet|arrow|png|jpe?g|mp4|wav)$|(^|/)ocdbt\."
)
# What file systems call a file's version, and the time of its last change.
_VERSION_KEYS = ("ETag", "etag", "generation")
_TIME_KEYS = ("mtime", "LastModified", "updated", "last_modified", "created")
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
_FETCHES_AT_ONCE = 8
# Less than this arrives before anyone wonders what is happening.
_ANNOUNCED_BYTES = 50 << 20
_KEPT_FOR_S = 7 * 24 * 3600
# A listing of a bucket costs money, and a large one takes seconds.
_FOLLOW_EVERY_S = 15.0


def is_address(text: str) -> bool:
    return _ADDRESS.match(text) is not None


def fetch(
    address: str,
    storage_options: Mapping[str, Any] | None = None,
    *,
    everything: bool = False,
    may_be_missing: bool = False,
) -> Path:
    """An up-to-date local copy of the file or folder.

    A folder's copy lacks checkpoints and data sets, unless `everything` is asked for.
    """
    if address.startswith("file://"):
        return Path(address[len("file://") :])
    try:
        store, root = open_store(address, storage_options or {})
        files = list_files(store, root, everything)
        if not files and not may_be_missing:
            raise Error(
                f"no profile in {without_secrets(address)}: it does not exist, or holds none."
            )
        with _entry(address) as entry:
            name = PurePosixPath(root.split("?")[0]).name
            copy = entry / "copy" / (name if name not in ("", "..") else "root")
            _mirror(store, files, entry, copy, address)
        return copy
    except Error:
        raise
    except Exception as error:  # Each file system has its own.
        cause = str(error).replace(address, without_secrets(address)) or type(error).__name__
        raise Error(f"cannot fetch {without_secrets(address)}: {cause}") from error


def follow(address: str, storage_options: Mapping[str, Any] | None, stop: threading.Event) -> None:
    """Keeps the copy up to date until `stop`."""
    last_failure = ""
    while not stop.wait(_FOLLOW_EVERY_S):
        try:
            fetch(address, storage_options, may_be_missing=True)
        except Error as error:
            if str(error) != last_failure:
                print(f"opscope: warning: {error}", file=sys.stderr)
            last_failure = str(error)


def without_secrets(address: str) -> str:
    """Without a password or a signature."""
    if not is_address(address):
        return address
    return re.sub(r"://[^/@]*:[^/@]*@", "://", address.split("?")[0])


def open_store(address: str, storage_options: Mapping[str, Any]) -> tuple[Any, str]:
    try:
        import fsspec

        store, root = fsspec.core.url_to_fs(address, **storage_options)
    except ImportError as error:
        extra = _EXTRAS.get(address.split("://")[0])
        if extra:
            advice = f"Run: pip install 'opscope[{extra}]'"
        else:
            advice = "Run: pip install fsspec" if error.name == "fsspec" else str(error)
        raise Error(
            f"a package is missing to read {without_secrets(address)}.\n{advice}"
        ) from error
    store.invalidate_cache()
    return store, root


def list_files(store: Any, root: str, everything: bool) -> dict[str, dict[str, Any]]:
    """Each file's details by its path below the root; a single file's is empty."""
    try:
        details = store.info(root)
    except FileNotFoundError:
        return {}
    if details["type"] == "file" and not root.endswith("/"):
        return {"": {**details, "name": root}}
    prefix = root.strip("/") + "/" if root.strip("/") else ""
    files = {}
    for name, details in store.find(root, detail=True).items():
        if name.endswith("/") or not name.lstrip("/").startswith(prefix):
            continue
        below = name.lstrip("/")[len(prefix) :]
        # A key is any text, and must not lead out of the copy.
        below = "/".join(
            "_" + part if part in ("", ".", "..") else part for part in below.split("/")
        )
        if everything or not _NEVER_A_PROFILE.search(below):
            files[below] = {**details, "name": name}
    # Some tools mark a folder with an empty object of its name.
    folders = {str(above) for below in files for above in PurePosixPath(below).parents}
    return {below: details for below, details in files.items() if below not in folders}


def fetching_threads(store: Any) -> ThreadPoolExecutor:
    # Only the asynchronous file systems are sure to be safe between threads.
    return ThreadPoolExecutor(_FETCHES_AT_ONCE if getattr(store, "async_impl", False) else 1)


def _cache() -> Path:
    named = os.environ.get("OPSCOPE_CACHE")
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return (Path(named) if named else Path(base) / "opscope").absolute() / "addresses"


@contextlib.contextmanager
def _entry(address: str) -> Iterator[Path]:
    """The address's folder in the cache, which other processes leave alone meanwhile."""
    cache = _cache()
    entry = cache / hashlib.sha256(os.fsencode(address.rstrip("/"))).hexdigest()[:16]
    try:
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        entry.mkdir(mode=0o700, exist_ok=True)
        # The cache's folder may have been there before, and open to others.
        entry.chmod(0o700)
        lock = (entry / "lock").open("w")
    except OSError as error:
        raise Error(
            f"cannot keep a copy in {cache}: {error.strerror}.\n"
            "Set OPSCOPE_CACHE to another folder."
        ) from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for other in cache.glob("*/lock"):
            with contextlib.suppress(OSError):
                if time.time() - other.stat().st_mtime > _KEPT_FOR_S:
                    shutil.rmtree(other.parent)
        yield entry


def time_of_change(details: Mapping[str, Any]) -> float | None:
    when = next((details[key] for key in _TIME_KEYS if details.get(key)), None)
    if isinstance(when, str):
        with contextlib.suppress(ValueError):
            when = datetime.fromisoformat(when.replace("Z", "+00:00"))
    if isinstance(when, datetime):
        return when.timestamp()
    return float(when) if isinstance(when, (int, float)) else None


def _version(details: Mapping[str, Any]) -> str | None:
    """None if nothing would show that the file has changed."""
    mark = next(
        (details[key] for key in _VERSION_KEYS if details.get(key)), time_of_change(details)
    )
    return None if mark is None else f"{details.get('size')} {mark}"


def _mirror(
    store: Any, files: dict[str, dict[str, Any]], entry: Path, copy: Path, address: str
) -> None:
    record = entry / "versions.json"
    try:
        held: dict[str, str | None] = json.loads(record.read_text())
    except (OSError, ValueError):
        held = {}
    _remove_all_but({copy / below for below in files}, copy.parent)
    current = {
        below: version
        for below, version in held.items()
        if below in files and version and version == _version(files[below])
        if (copy / below).is_file()
    }
    wanted = [below for below in files if below not in current]
    size = sum(files[below].get("size") or 0 for below in wanted)
    if size >= _ANNOUNCED_BYTES:
        print(
            f"opscope: fetching {size >> 20:,} MiB from {without_secrets(address)}", file=sys.stderr
        )

    def fetch_one(below: str) -> None:
        _download(store, files[below], entry, copy / below)
        current[below] = _version(files[below]) or ""

    try:
        with fetching_threads(store) as pool:
            list(pool.map(fetch_one, wanted))
    finally:
        record.write_text(json.dumps(current))


def _remove_all_but(kept: set[Path], folder: Path) -> None:
    for path in sorted(folder.rglob("*"), reverse=True):
        if path.is_dir():
            with contextlib.suppress(OSError):  # It still holds something.
                path.rmdir()
        elif path not in kept:
            path.unlink()


def _download(store: Any, details: Mapping[str, Any], entry: Path, target: Path) -> None:
    """The file appears whole, and as old as the original: that decides which run is newest."""
    arriving = entry / f"arriving-{threading.get_ident()}"
    try:
        store.get_file(details["name"], str(arriving))
        changed_at = time_of_change(details)
        if changed_at is not None:
            os.utime(arriving, (changed_at, changed_at))
        target.parent.mkdir(parents=True, exist_ok=True)
        arriving.replace(target)
    finally:
        arriving.unlink(missing_ok=True)
