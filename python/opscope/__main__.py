"""The wheel's `opscope` command: fetches the addresses among the paths, and becomes the program."""

from __future__ import annotations

import os
import sys

from ._program import program_name
from .errors import Error

# What `signal` wraps, without the enums that are slow to import.
signal = __import__("_signal")

_OUTPUT_FLAGS = ("-o", "--output", "--html", "--rewrite")
_INPUT_FLAGS = ("--logdir", "--sizes", "--log")
# Their values may look like addresses.
_TEXT_FLAGS = ("--match", "--run", "--before-run", "--after-run", "--allow-capture", "--allow-host")
# These read no profile, and capture's targets may begin with grpc://.
_WITHOUT_PATHS = ("record", "capture")


def _with_local_paths(words: list[str]) -> list[str]:
    from ._remote import fetch, is_address

    # A rewritten model needs its weights.
    everything = any(word.split("=")[0] == "--rewrite" for word in words)
    local = []
    for previous, word in zip(["", *words], words):
        is_joined = word.startswith("--") and "=" in word
        flag, value = word.split("=", 1) if is_joined else (previous, word)
        if is_address(value):
            if flag in _OUTPUT_FLAGS:
                raise Error(f"{flag} takes a path on this machine, not {value}")
            if flag in _INPUT_FLAGS or not (is_joined or flag in _TEXT_FLAGS):
                word = word[: -len(value)] + str(fetch(value, everything=everything))
        local.append(word)
    return local


def _run(words: list[str]) -> int:
    own = words[: words.index("--")] if "--" in words else words
    if any(word.split("=")[0] == "--cluster" for word in own):
        from .cluster import main as run_on_cluster

        status: int = run_on_cluster(words)
        return status
    path = program_name()
    wants_help = "--help" in own or "-h" in own
    if any("://" in word for word in words) and words[0] not in _WITHOUT_PATHS and not wants_help:
        words = _with_local_paths(words)
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(path, [path, *words])
    except OSError as error:
        raise Error(f"cannot run {path}: {error.strerror}.") from error


def main() -> int:
    try:
        return _run(sys.argv[1:])
    except Error as error:
        print(f"opscope: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + int(signal.SIGINT)


if __name__ == "__main__":
    sys.exit(main())
