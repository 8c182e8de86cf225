"""What every analysis returns."""

from __future__ import annotations

import dataclasses
import html
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from ._table import Table
from .errors import ProfileWarning, printable

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Evidence:
    """A reason for a finding, and where it shows in the tables or the timeline."""

    text: str
    table: str | None
    file: int | None
    track: int | None
    start_us: float | None
    end_us: float | None


@dataclass(frozen=True)
class Finding:
    """Something to fix. `id` is stable; the wording may change."""

    id: str
    severity: Literal["high", "medium", "low"]
    subject: str | None
    title: str
    fix: str
    cost_us: float | None
    cost_per: Literal["step", "run"] | None
    cost_share: float | None
    cost_bytes: int | None
    estimated: bool
    command: str | None
    evidence: tuple[Evidence, ...]

    def __str__(self) -> str:
        lines = [f"{self.title} ({self.severity})", *(each.text for each in self.evidence)]
        if self.fix:
            lines.append(("Fix:\n" if self.fix.startswith(" ") else "Fix: ") + self.fix)
        return printable("\n".join(lines))


def _fields_of(kind: Any, record: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: record[field.name] for field in dataclasses.fields(kind)}


def _finding_in(record: Mapping[str, Any]) -> Finding:
    evidence = tuple(Evidence(**_fields_of(Evidence, each)) for each in record["evidence"])
    return Finding(**{**_fields_of(Finding, record), "evidence": evidence})


def warnings_in(notes: Mapping[str, Any]) -> list[ProfileWarning]:
    return [
        ProfileWarning(each["message"], each["id"], each["count"]) for each in notes["warnings"]
    ]


class Result:
    """An analysis's tables, findings and warnings. It prints as the command does."""

    def __init__(
        self,
        tables: dict[str, Table],
        notes: Mapping[str, Any],
        text: str | None = None,
        markup: str | None = None,
    ) -> None:
        self.tables = tables
        self.findings = [_finding_in(each) for each in notes["findings"]]
        self.warnings = warnings_in(notes)
        self._text, self._markup = text, markup

    def __getitem__(self, table: str) -> Table:
        if table not in self.tables:
            raise KeyError(f"there is no table {table!r} here, but {', '.join(self.tables)}")
        return self.tables[table]

    # Else Python would iterate by asking for the tables 0, 1, 2 and so on.
    __iter__ = None

    def to_pandas(self, table: str | None = None) -> pandas.DataFrame:
        """The table of that name, or else the first."""
        return self[next(iter(self.tables)) if table is None else table].to_pandas()

    def __repr__(self) -> str:
        if self._text is not None:
            return self._text.rstrip("\n")
        return "\n\n".join(map(str, [*self.findings, *filter(None, self.tables.values())]))

    def _repr_html_(self) -> str:
        if self._markup is not None:
            return self._markup
        findings = "".join(f"<pre>{html.escape(str(each))}</pre>" for each in self.findings)
        return findings + "".join(table._repr_html_() for table in self.tables.values() if table)
