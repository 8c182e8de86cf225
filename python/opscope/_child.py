"""The program as a child process.

One child serves the whole Python process, so that any two runs can be compared without being read
again. It listens nowhere: it has a pipe each way, and src/app/cli/python/child.cc is their other
end.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import signal
import struct
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ._program import program
from ._table import PackedColumn, Table
from .errors import Error

_LENGTH = struct.Struct("=Q")


def message_in(errors: bytes) -> str:
    """What the program said last before it failed."""
    return ("\n" + errors.decode(errors="replace")).rpartition("\nopscope: ")[2].strip()


def run_once(*words: str, stdin: bytes = b"") -> bytes:
    """One command's standard output."""
    try:
        done = subprocess.run([program(), *words], input=stdin, capture_output=True)
    except OSError as error:
        raise Error(f"cannot run {program()}: {error.strerror}.") from error
    if done.returncode != 0:
        raise Error(message_in(done.stderr) or _ending(done.returncode))
    return done.stdout


def program_version() -> str:
    return run_once("--version").decode().split()[-1]


def _ending(status: int) -> str:
    if status == -signal.SIGKILL:
        return "the program was killed, most likely because memory ran out."
    if status < 0:
        return f"the program died of signal {-status}."
    return f"the program ended with status {status}."


class ChildProcess:
    """Ends when this process does, however that ends: it watches its standard input."""

    def __init__(self, words: Sequence[str]) -> None:
        self._parent = os.getpid()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [program(), *words, "--python-child"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                # Keeps a terminal's Ctrl-C and a notebook's interrupt from it.
                start_new_session=True,
            )
        except OSError as error:
            self._errors.close()
            raise Error(f"cannot run {program()}: {error.strerror}.") from error
        assert self._process.stdin is not None and self._process.stdout is not None
        self.input: IO[bytes] = self._process.stdin
        self.output: IO[bytes] = self._process.stdout
        atexit.register(self.end)

    @property
    def is_running(self) -> bool:
        return self._parent == os.getpid() and self._process.poll() is None

    def failure(self) -> Error:
        """Why it has closed its output."""
        status = self._process.wait()
        self._errors.seek(0)
        said = message_in(self._errors.read())
        return Error(said if said and status > 0 else f"{_ending(status)}\n{said}".strip())

    def end(self) -> None:
        """In a fork, this only lets go of it."""
        atexit.unregister(self.end)
        if self._parent == os.getpid():
            self._process.terminate()
            self.input.close()
            self._process.wait()
        else:
            self._process.returncode = 0
        for stream in (self.input, self.output, self._errors):
            stream.close()


@dataclass
class Reply:
    fields: dict[str, Any]
    tables: dict[str, Table]


class Connection:
    def __init__(self) -> None:
        self.process = ChildProcess([])
        self.keys: set[str] = set()  # Of the runs that it holds.

    def ask(self, *words: str) -> Reply:
        if any("\0" in word for word in words):
            raise Error("an argument holds a zero byte.")
        try:
            folder = str(Path.cwd())
        except FileNotFoundError:
            folder = "/"
        request = os.fsencode("\0".join([folder, *words]))
        try:
            self._send(_LENGTH.pack(len(request)) + request)
            fields = json.loads(self._receive())
            tables = {table["name"]: self._receive_table(table) for table in fields["tables"]}
        except BaseException:
            # After Ctrl-C, that stops the work, and leaves no half of an answer in the pipe.
            self.process.end()
            raise
        if "error" in fields:
            raise Error(fields["error"])
        return Reply(fields, tables)

    def _send(self, message: bytes) -> None:
        rest = memoryview(message)
        with contextlib.suppress(BrokenPipeError):  # Reading will tell why.
            while rest:
                rest = rest[self.process.input.write(rest) :]

    def _read(self, size: int) -> bytearray:
        content = bytearray(size)
        rest = memoryview(content)
        while rest:
            count = os.readv(self.process.output.fileno(), [rest])
            if count == 0:
                raise self.process.failure()
            rest = rest[count:]
        return content

    def _receive(self) -> bytearray:
        return self._read(_LENGTH.unpack(self._read(_LENGTH.size))[0])

    def _receive_table(self, table: dict[str, Any]) -> Table:
        columns = {}
        for column in table["columns"]:
            values, tags = self._receive(), self._receive()
            columns[column["name"]] = PackedColumn(
                column["kind"], values, tags, column["texts"], column["width"]
            )
        return Table(table["name"], columns)


_lock = threading.Lock()
_current: Connection | None = None
_unwanted_keys: deque[str] = deque()


@contextlib.contextmanager
def connection() -> Iterator[Connection]:
    """The child, for this thread alone. If it has ended, a new one that holds nothing."""
    global _current
    with _lock:
        if _current is not None and not _current.process.is_running:
            _current.process.end()
            _current = None
        if _current is None:
            _current = Connection()
        _close_unwanted()
        yield _current


def release(key: str) -> None:
    """Frees a run. The garbage collector may call this amid a request, so it never waits."""
    _unwanted_keys.append(key)
    if _lock.acquire(blocking=False):
        try:
            with contextlib.suppress(Error):
                _close_unwanted()
        finally:
            _lock.release()


def _close_unwanted() -> None:
    while _unwanted_keys:
        key = _unwanted_keys.popleft()
        if _current is not None and key in _current.keys and _current.process.is_running:
            _current.keys.remove(key)
            _current.ask("close", key)


def _unlock_in_fork() -> None:
    global _lock
    _lock = threading.Lock()


os.register_at_fork(after_in_child=_unlock_in_fork)
