"""Stand-ins for the files under an address: enough of each to tell what it is, and whose."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _remote
from ..errors import Error

# As far as the program looks into each file of a folder.
_HEAD_BYTES = 1 << 19


def _ends_of(store: Any, name: str, size: int) -> bytes:
    """The head, and the tail where that tells: a log's last words, or when a profile was made."""
    head: bytes = store.cat_file(name, 0, min(size, _HEAD_BYTES)) if size else b""
    if size <= _HEAD_BYTES or (b"\0" in head and not name.endswith(".xplane.pb")):
        return head
    tail: bytes = store.cat_file(name, max(size - _HEAD_BYTES, _HEAD_BYTES), size)
    return head + tail


def fetch_heads(address: str, storage_options: Mapping[str, Any], folder: Path) -> Path:
    """Returns what stands for the address: a path in `folder`, which stands for its parent."""
    shown = _remote.without_secrets(address)
    root = folder / shown.rstrip("/").rpartition("/")[2]
    try:
        store, root_name = _remote.open_store(address, storage_options)
        files = _remote.list_files(store, root_name, everything=False)
        if not files:
            raise Error(f"no profile in {shown}: it does not exist, or holds none.")

        def fetch_head(below: str) -> None:
            details, head = files[below], root / below
            head.parent.mkdir(parents=True, exist_ok=True)
            # It looks through all of a file that is named, and of an event file.
            if below and "tfevents" not in below:
                head.write_bytes(_ends_of(store, details["name"], details["size"]))
            else:
                store.get_file(details["name"], str(head))
            changed_at = _remote.time_of_change(details)
            if changed_at is not None:
                os.utime(head, (changed_at, changed_at))

        with _remote.fetching_threads(store) as pool:
            list(pool.map(fetch_head, files))
    except Error:
        raise
    except Exception as error:  # Each file system has its own.
        cause = str(error).replace(address, shown) or type(error).__name__
        raise Error(f"cannot list {shown}: {cause}") from error
    return root
