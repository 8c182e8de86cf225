"""A loaded run, and the questions that it answers."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, Protocol, Union

from . import _child
from ._analyses import Analyses
from ._notebook import show_page
from ._options import Options, PathLike, flags_for
from ._result import Result, warnings_in
from ._source import Source, ask_child, result_from_child, result_from_cluster
from .errors import Error, ProfileWarning

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Message(Protocol):
    """A protocol buffer, such as a RunMetadata."""

    def SerializeToString(self) -> bytes: ...


_NOT_FOR_CLUSTERS = ("sql", "diff")

Loadable = Union[PathLike, bytes, bytearray, memoryview, Message]


class Profile(Analyses):
    """One run, from `load`. Each method is the command of its name, and takes its flags."""

    def __init__(self, source: Source, cluster: Any, threads: int | None) -> None:
        self._source, self._cluster, self._threads = source, cluster, threads
        self._told = tuple(warning.message for warning in source.warnings)

    @property
    def run(self) -> str | None:
        """The run's name. None for a graph, and on a cluster unless it was given."""
        return self._source.run

    def sql(self, query: str, **options: Unpack[Options]) -> Result:
        """Anything else, as one SQLite statement. Its table is `result`, with every row."""
        # A query that starts with a comment must not pass for a flag.
        return self._ask("sql", options, " " + query)

    def show(
        self,
        *,
        hosts: str | Iterable[str] | None = None,
        ranks: int | str | Iterable[int] | None = None,
        height: int = 640,
    ) -> None:
        """Puts the timeline and the other pages in a notebook's output, with their data inside."""
        self._check_open()
        flags = flags_for({"hosts": hosts, "ranks": ranks, "threads": self._threads})
        fields = ask_child("page", "report", [self._source], flags).fields
        show_page(fields["html"], height)
        _warn(warnings_in(fields["notes"]), depth=1)

    def close(self) -> None:
        """Frees the run's memory now. Its results stay valid."""
        self._source.close()

    def _ask(
        self,
        command: str,
        options: Mapping[str, Any],
        *positionals: str,
        other: Profile | None = None,
    ) -> Result:
        for name in ("format", "run"):
            if name in options:
                instead = (
                    "give it to load()" if name == "run" else "print the result, or its tables"
                )
                raise TypeError(f"{command}() takes no {name}: {instead}")
        profiles = [self] if other is None else [self, other]
        for profile in profiles:
            profile._check_open()
        if options.get("rewrite") is not None:
            self._source.local_path(everything=True)
        sources = [profile._source for profile in profiles]
        rest = [*positionals, *flags_for({"threads": self._threads, **options})]
        if self._cluster is not None and command not in _NOT_FOR_CLUSTERS:
            result = result_from_cluster(command, self._source, rest, self._cluster)
        else:
            result = result_from_child(command, sources, rest)
        if len({source.version for source in sources}) > 1:  # One path, loaded before and after.
            result.warnings = [warning for warning in result.warnings if warning.id != "same-run"]
        told = sum((profile._told for profile in profiles), ())  # By load().
        _warn((each for each in result.warnings if not each.message.endswith(told)), depth=2)
        return result

    def _check_open(self) -> None:
        if self._source.is_closed:
            raise Error("this profile is closed.")

    def __enter__(self) -> Profile:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Profile {self.run + ' in ' if self.run else 'of '}{self._source.shown}>"


def _warn(found: Iterable[ProfileWarning], depth: int) -> None:
    """`depth` counts our own calls above this one."""
    for warning in found:
        warnings.warn(warning, stacklevel=depth + 2)


def load(
    source: Loadable,
    *,
    run: str | None = None,
    threads: int | None = None,
    cache_mb: int | None = None,
    storage_options: Mapping[str, Any] | None = None,
    cluster: Any = None,
) -> Profile:
    """Reads a run once, for any number of questions.

    `source` is a path as on the command line, an address such as "s3://bucket/logs", a RunMetadata
    or StepStats, or a file's bytes. Of several runs it takes the one that `run` names, or else the
    newest. One that would not fit in `cache_mb`, by default half of memory, is read again for each
    question, a few files at a time. `storage_options` go to fsspec. `cluster` is a Dask
    scheduler's address or a distributed.Client, whose workers then do the reading.
    """
    if cluster is not None and not isinstance(source, (str, os.PathLike)):
        raise Error("a cluster needs a path or an address that its workers can read.")
    # What is for a cluster is too large to hold here, when sql(), diff() or show() reads it.
    budget = cache_mb if cluster is None else 0
    opened = Source(source, {"run": run, "threads": threads, "cache-mb": budget}, storage_options)
    if cluster is None:
        opened.local_path()
        with _child.connection() as child:
            opened.key_in(child)
        _warn(opened.warnings, depth=1)
    return Profile(opened, cluster, threads)


def diff(
    before: Profile | Loadable,
    after: Profile | Loadable,
    *,
    by: Literal["name", "type"] | None = None,
    warm_up: int | None = None,
    noise: str | None = None,
    fail_over: str | None = None,
    fail_metrics: str | Iterable[str] | None = None,
    fail_unsure: bool = False,
    **options: Unpack[Options],
) -> Result:
    """What changed, and is it more than noise? `noise` and `fail_over` are as in "5%"."""
    # One question needs no run in memory.
    profiles = [
        side
        if isinstance(side, Profile)
        else Profile(Source(side, {"cache-mb": 0}, None), None, None)
        for side in (before, after)
    ]
    own = {
        "by": by,
        "warm_up": warm_up,
        "noise": noise,
        "fail_over": fail_over,
        "fail_metrics": fail_metrics,
        "fail_unsure": fail_unsure,
    }
    return profiles[0]._ask("diff", {**options, **own}, other=profiles[1])
