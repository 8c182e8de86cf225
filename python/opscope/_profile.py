"""A loaded run, and the questions that it answers."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, Union

from . import _child
from ._notebook import show_page
from ._options import Options, flags_for
from ._result import Result, warnings_in
from ._source import Source, ask_child, result_from_child, result_from_cluster
from .errors import Error, ProfileWarning

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Message(Protocol):
    """A protocol buffer, such as a RunMetadata."""

    def SerializeToString(self) -> bytes: ...


_NOT_FOR_CLUSTERS = ("sql", "diff")

PathLike = Union[str, "os.PathLike[str]"]
Loadable = Union[PathLike, bytes, bytearray, memoryview, Message]


class Profile:
    """One run, from `load`. Each method is the command of its name, and takes its flags."""

    def __init__(self, source: Source, cluster: Any, threads: int | None) -> None:
        self._source, self._cluster, self._threads = source, cluster, threads
        self._told = tuple(warning.message for warning in source.warnings)

    @property
    def run(self) -> str | None:
        """The run's name. None for a graph, and on a cluster unless it was given."""
        return self._source.run

    def report(
        self,
        *,
        fail_on: Literal["high", "medium", "low"] | None = None,
        html: PathLike | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """What should I fix first?"""
        return _ask("report", [self], dict(options, fail_on=fail_on, html=html))

    def info(self, **options: Unpack[Options]) -> Result:
        """What runs, files and devices are here?"""
        return _ask("info", [self], options)

    def ops(
        self,
        *,
        by: Literal["name", "type", "scope", "shape", "source"] | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Which ops take the time?"""
        return _ask("ops", [self], dict(options, by=by))

    def kernels(
        self, *, by: Literal["launch", "name"] | None = None, **options: Unpack[Options]
    ) -> Result:
        """Which kernels and copies take the time?"""
        return _ask("kernels", [self], dict(options, by=by))

    def steps(self, **options: Unpack[Options]) -> Result:
        """Where does a step go, and why is the device idle?"""
        return _ask("steps", [self], options)

    def input(self, **options: Unpack[Options]) -> Result:
        """Is the input pipeline the limit, and which stage?"""
        return _ask("input", [self], options)

    def whatif(
        self,
        *,
        speedup: float | None = None,
        without: str | Iterable[str] | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """What would the step take if what `match` names were faster?"""
        return _ask("whatif", [self], dict(options, speedup=speedup, without=without))

    def roofline(self, **options: Unpack[Options]) -> Result:
        """How far are matmuls and convolutions from the device's limit?"""
        return _ask("roofline", [self], options)

    def memory(self, *, at: str | None = None, **options: Unpack[Options]) -> Result:
        """What is alive at the peak, or `at` an instant such as "12.5ms"? Why did it run out?"""
        return _ask("memory", [self], dict(options, at=at))

    def placement(self, **options: Unpack[Options]) -> Result:
        """Where does each variable and op live?"""
        return _ask("placement", [self], options)

    def shapes(
        self,
        *,
        sizes: PathLike | None = None,
        columns: int | str | Iterable[int | str] | None = None,
        buckets: int | None = None,
        multiple_of: int | None = None,
        exponent: float | None = None,
        shape_cost: str | None = None,
        step_time: str | None = None,
        run_steps: int | None = None,
        framework: Literal["auto", "tensorflow", "jax", "pytorch"] | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """What do autotuning and retracing cost, and how should I pad?"""
        own = {
            "sizes": sizes,
            "columns": columns,
            "buckets": buckets,
            "multiple_of": multiple_of,
            "exponent": exponent,
            "shape_cost": shape_cost,
            "step_time": step_time,
            "run_steps": run_steps,
            "framework": framework,
        }
        return _ask("shapes", [self], {**options, **own})

    def layout(
        self,
        *,
        gpu: str | float | None = None,
        batch: int | None = None,
        inputs: str | Mapping[str, Sequence[int]] | None = None,
        signature: str | None = None,
        fetch: str | Iterable[str] | None = None,
        fold: bool | None = None,
        rewrite: PathLike | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """What do transposes cost, and which op causes them? The keywords are for a graph."""
        own = {
            "gpu": gpu,
            "batch": batch,
            "inputs": inputs,
            "signature": signature,
            "fetch": fetch,
            "fold": ("yes" if fold else "no") if isinstance(fold, bool) else fold,
            "rewrite": rewrite,
        }
        if rewrite is not None:
            self._source.local_path(everything=True)
        return _ask("layout", [self], {**options, **own})

    def sql(self, query: str, **options: Unpack[Options]) -> Result:
        """Anything else, as one SQLite statement. Its table is `result`, with every row."""
        # A query that starts with a comment must not pass for a flag.
        return _ask("sql", [self], options, " " + query)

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


def _ask(
    command: str, profiles: Sequence[Profile], options: Mapping[str, Any], *positionals: str
) -> Result:
    for name in ("format", "run"):
        if name in options:
            instead = "give it to load()" if name == "run" else "print the result, or its tables"
            raise TypeError(f"{command}() takes no {name}: {instead}")
    for profile in profiles:
        profile._check_open()
    sources = [profile._source for profile in profiles]
    rest = [*positionals, *flags_for({"threads": profiles[0]._threads, **options})]
    if profiles[0]._cluster is not None and command not in _NOT_FOR_CLUSTERS:
        result = result_from_cluster(command, sources[0], rest, profiles[0]._cluster)
    else:
        result = result_from_child(command, sources, rest)
    if len({source.version for source in sources}) > 1:  # One path, loaded before and after.
        result.warnings = [warning for warning in result.warnings if warning.id != "same-run"]
    told = sum((profile._told for profile in profiles), ())  # By load().
    _warn((each for each in result.warnings if not each.message.endswith(told)), depth=2)
    return result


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
    return _ask("diff", profiles, {**options, **own})
