"""`opscope serve` as a child of the running program."""

from __future__ import annotations

import html
import os
import re
import sys
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from ._child import ChildProcess
from ._options import flags_for
from ._remote import fetch, follow, is_address, without_secrets
from .errors import Error

_ANNOUNCEMENT = re.compile(rb"opscope is serving .* at (http://\S+) \(press")


class Server:
    """A running server, from `serve`. It lives until `close`, or as long as this process."""

    def __init__(
        self, path: str, flags: Iterable[str], storage_options: Mapping[str, Any] | None = None
    ) -> None:
        local = str(fetch(path, storage_options, may_be_missing=True)) if is_address(path) else path
        self._closed = threading.Event()
        self._follower = threading.Thread(
            target=follow, args=(path, storage_options, self._closed), name="opscope", daemon=True
        )
        self._child = ChildProcess(["serve", *flags_for({"logdir": local}), *flags])
        try:
            line = self._child.output.readline()
            if not line:
                raise self._child.failure()
            announced = _ANNOUNCEMENT.match(line)
            if announced is None:
                raise Error(f"the server did not say where it listens, but {line!r}")
        except BaseException:
            self._child.end()
            raise
        self.url = announced[1].decode()
        """The page's address, with its token if it has one."""
        if is_address(path):
            self._follower.start()

    def close(self) -> None:
        self._closed.set()
        self._child.end()
        # A fetch that is under way would go on writing to the cache.
        if self._follower.is_alive():
            self._follower.join()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Server at {self.url}>"

    def _repr_html_(self) -> str:
        return '<a href="{0}" target="_blank">{0}</a>'.format(html.escape(self.url))


def serve(
    path: str | os.PathLike[str],
    *,
    port: int | None = None,
    host: str | None = None,
    bind_all: bool = False,
    token: bool = True,
    allow_host: str | Iterable[str] | None = None,
    allow_capture: str | Iterable[str] | None = None,
    path_prefix: str | None = None,
    cache_mb: int | None = None,
    threads: int | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Server:
    """Serves the page for a folder, which need not exist yet; prints its address, and returns.

    The keywords are the command's flags. `token=False` lets in whoever can reach the port.
    """
    options = {
        "port": port,
        "host": host,
        "token" if token else "no_token": True,
        "allow_host": allow_host,
        "allow_capture": allow_capture,
        "cache_mb": cache_mb,
        "threads": threads,
    }
    flags = flags_for(options)
    # These two keep TensorBoard's spelling.
    if bind_all:
        flags.append("--bind_all")
    if path_prefix:
        flags.append(f"--path_prefix={path_prefix}")
    server = Server(os.fspath(path), flags, storage_options)
    shown = without_secrets(os.fspath(path))
    print(f"opscope is serving {shown} at {server.url}", file=sys.stderr, flush=True)
    return server
