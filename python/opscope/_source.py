"""Where a Profile's answers come from: the child process, or a cluster."""

from __future__ import annotations

import json
import os
import secrets
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _child
from ._remote import fetch, is_address, without_secrets
from ._result import Result, warnings_in
from ._scratch import scratch_folder
from ._table import PackedColumn, Table
from .errors import Error, GateFailed, ProfileWarning


class Source:
    """One run. A child that has ended is replaced, and its successor reads the run again."""

    def __init__(
        self, origin: Any, settings: Mapping[str, Any], storage_options: Mapping[str, Any] | None
    ) -> None:
        self._settings = {name: value for name, value in settings.items() if value is not None}
        self.storage_options = storage_options
        self._key = "held-" + secrets.token_hex(8)
        release = weakref.finalize(self, _child.release, self._key)
        release.atexit = False
        self._finalizers: list[Callable[[], object]] = [release]
        self._local_path: str | None = None
        self.is_closed = False
        self.run: str | None = self._settings.get("run")
        self.version: str | None = None
        self.warnings: list[ProfileWarning] = []
        self.location = self._locate(origin)

    @property
    def shown(self) -> str:
        return without_secrets(self.location)

    def _locate(self, origin: Any) -> str:
        if isinstance(origin, (bytes, bytearray, memoryview)):
            return self._write("profile", origin)
        if hasattr(origin, "SerializeToString"):
            return self._write(type(origin).__name__, origin.SerializeToString())
        if not isinstance(origin, (str, os.PathLike)):
            kind = type(origin).__name__
            raise TypeError(f"load() takes a path, an address, a RunMetadata or bytes, not {kind}")
        path = os.fsdecode(origin)
        if not path:
            raise Error("the path is empty.")
        # The working folder may change. Unlike Path.expanduser, this passes an unknown user.
        return path if is_address(path) else str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111

    def _write(self, name: str, content: bytes | bytearray | memoryview) -> str:
        folder, remove = scratch_folder(self)
        self._finalizers.append(remove)
        path = folder / name
        path.write_bytes(content)
        return str(path)

    def local_path(self, everything: bool = False) -> str:
        if not is_address(self.location):
            return self.location
        if self._local_path is None or everything:
            copy = fetch(self.location, self.storage_options, everything=everything)
            self._local_path = str(copy.absolute())
        return self._local_path

    def key_in(self, child: _child.Connection) -> str | None:
        """What stands for the run in that child; None if the path holds only graphs."""
        if self._key not in child.keys:
            settings = dict(self._settings)
            # A pattern stands for several runs, which `diff` needs.
            if self.run and "*" not in settings.get("run", ""):
                settings["run"] = self.run
            words = [str(word) for pair in settings.items() for word in pair]
            fields = child.ask("open", self._key, self.local_path(), *words).fields
            if self.version not in (None, fields.get("version")):
                child.ask("close", self._key)
                raise Error(f"{self.shown} has changed since it was loaded.\nLoad it again.")
            child.keys.add(self._key)
            self.run, self.version = fields.get("run"), fields.get("version")
            self.warnings = warnings_in(fields["notes"])
        return self._key if self.version else None

    def close(self) -> None:
        self.is_closed = True
        for finalize in self._finalizers:
            finalize()


def _run_flags(names: Sequence[str | None]) -> list[str]:
    flags = ["--run"] if len(names) == 1 else ["--before-run", "--after-run"]
    return [f"{flag}={name}" for flag, name in zip(flags, names) if name]


def ask_child(verb: str, command: str, sources: Sequence[Source], rest: list[str]) -> _child.Reply:
    paths = [source.local_path() for source in sources]
    with _child.connection() as child:
        keys = [source.key_in(child) for source in sources]
        return child.ask(verb, command, *paths, *rest, *_run_flags(keys))


def result_from_child(command: str, sources: Sequence[Source], rest: list[str]) -> Result:
    reply = ask_child("run", command, sources, rest)
    fields = reply.fields
    if "gate" in fields:
        raise GateFailed(f"{fields['gate']}\n\n{fields['text']}".strip())
    return Result(reply.tables, fields["notes"], fields["text"], fields["html"])


def result_from_cluster(command: str, source: Source, rest: list[str], cluster: Any) -> Result:
    from .cluster import run

    words = [command, source.location, *rest, "--format", "json", *_run_flags([source.run])]
    done = run(words, cluster, source.storage_options)
    if done.returncode != 0:
        raise (GateFailed if done.returncode == 1 else Error)(_child.message_in(done.stderr))
    answer = json.loads(done.stdout)
    # JSON says nothing of an empty table's columns, nor of the type of one that is all null.
    with _child.connection() as child:
        schemas = child.ask("schemas", command).fields["tables"]
    kinds = {
        table["name"]: {column["name"]: column["kind"] for column in table["columns"]}
        for table in schemas
    }
    tables = {
        name: _table_of(name, rows, kinds.get(name, {})) for name, rows in answer["tables"].items()
    }
    return Result(tables, answer)


def _table_of(name: str, rows: Sequence[Mapping[str, Any]], kinds: Mapping[str, str]) -> Table:
    columns = {
        column: PackedColumn.of([row[column] for row in rows], kinds.get(column, "real"))
        for column in (rows[0] if rows else kinds)
    }
    return Table(name, columns)
