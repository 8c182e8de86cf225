"""A result's table, held by column so that millions of rows cost no Python object each."""

from __future__ import annotations

import html
import operator
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Dict, Sequence, overload

from .errors import Error

if TYPE_CHECKING:
    import pandas

# As src/app/cli/python/packed_table.h numbers them.
_NULL, _FLAG, _INTEGER, _REAL, _TEXT = range(5)
_TAG_OF_KIND = {"flag": _FLAG, "integer": _INTEGER, "real": _REAL, "text": _TEXT}
_REAL_BYTES = 8
_INTEGER_OF_WIDTH: dict[int, Any] = {1: "b", 2: "h", 4: "i", 8: "q"}
_ROWS_SHOWN = 20
_ROWS_DECODED_AT_ONCE = 4096


@dataclass(frozen=True)
class PackedColumn:
    kind: str  # One of _TAG_OF_KIND, or "mixed".
    values: bytearray  # An integer, a double or a place in `texts` for each row.
    tags: bytearray  # What each value is; empty if all are of `kind`.
    texts: list[str]
    width: int = _REAL_BYTES  # Of each value, in bytes.

    @classmethod
    def of(cls, cells: Sequence[Any], kind: str = "real") -> PackedColumn:
        """From JSON's values. `kind` is what the column is meant to hold."""
        kinds = {bool: "flag", int: "integer", float: "real", str: "text"}
        seen = {kinds[type(cell)] for cell in cells if cell is not None}
        if seen == {"integer", "real"}:
            seen, cells = {"real"}, [cell if cell is None else float(cell) for cell in cells]
        values, tags = bytearray(), bytearray()
        places = {"": 0}
        for cell in cells:
            tags.append(_NULL if cell is None else _TAG_OF_KIND[kinds[type(cell)]])
            number = places.setdefault(cell, len(places)) if isinstance(cell, str) else cell or 0
            values += struct.pack("=d" if tags[-1] == _REAL else "=q", number)
        kind = "mixed" if len(seen) > 1 else next(iter(seen), kind)
        return cls(
            kind, values, tags if kind == "mixed" or _NULL in tags else bytearray(), [*places]
        )

    def __len__(self) -> int:
        return len(self.values) // self.width

    def cells(self, rows: slice) -> list[Any]:
        view = memoryview(self.values)
        integers: list[Any] = view.cast(_INTEGER_OF_WIDTH[self.width])[rows].tolist()
        reals: list[Any] = view.cast("d")[rows].tolist() if self.width == _REAL_BYTES else integers
        if not self.tags and self.kind in ("integer", "real"):
            return integers if self.kind == "integer" else reals
        tags = self.tags[rows] if self.tags else [_TAG_OF_KIND[self.kind]] * len(integers)
        return [self._cell(*parts) for parts in zip(tags, integers, reals)]

    def _cell(self, tag: int, integer: int, real: float) -> Any:
        if tag == _TEXT:
            return self.texts[integer]
        if tag == _FLAG:
            return bool(integer)
        return None if tag == _NULL else integer if tag == _INTEGER else real

    def to_array(self, numpy: Any, pandas: Any) -> Any:
        """A copy, so that changing a DataFrame leaves the table as it was."""
        if self.kind == "mixed":
            return pandas.Series(self.cells(slice(None)), dtype=object)
        values = numpy.frombuffer(
            self.values, "float64" if self.kind == "real" else f"i{self.width}"
        )
        nulls = numpy.frombuffer(self.tags, "uint8") == _NULL if self.tags else None
        if self.kind == "text":
            # This gives pandas's own choice of type for text, and of its missing value.
            choices = pandas.Series([*self.texts, None]).array
            places = values if nulls is None else numpy.where(nulls, -1, values)
            return pandas.Series(choices.take(places), dtype=choices.dtype, copy=False)
        values = values.astype({"flag": bool, "integer": "int64", "real": "float64"}[self.kind])
        if nulls is None:
            return values
        if self.kind == "real":
            values[nulls] = numpy.nan
            return values
        masked = pandas.arrays.BooleanArray if self.kind == "flag" else pandas.arrays.IntegerArray
        return masked(values, nulls)


def _shown(cell: Any) -> str:
    """With line breaks, escapes and changes of direction spelt out."""
    text = "" if cell is None else str(cell)
    return text if text.isprintable() else repr(text)


class Table(Sequence[Dict[str, Any]]):
    """A sequence of rows, each a dict as in the command's JSON. Unknown is None."""

    def __init__(self, name: str, columns: Mapping[str, PackedColumn]) -> None:
        self.name = name
        self._columns = columns

    @property
    def columns(self) -> list[str]:
        """Their names."""
        return list(self._columns)

    def column(self, name: str) -> list[Any]:
        """Every row's value in one column."""
        if name not in self._columns:
            raise KeyError(f"{self.name} has no column {name!r}, but {', '.join(self._columns)}")
        return self._columns[name].cells(slice(None))

    def to_pandas(self) -> pandas.DataFrame:
        """Unknown is NaN among floats and text, and pandas.NA among integers and flags."""
        try:
            import numpy
            import pandas
        except ImportError as error:
            raise Error("to_pandas() needs pandas.\nRun: pip install pandas") from error
        arrays = {name: column.to_array(numpy, pandas) for name, column in self._columns.items()}
        return pandas.DataFrame(arrays, copy=False)

    def __len__(self) -> int:
        return next((len(column) for column in self._columns.values()), 0)

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...
    @overload
    def __getitem__(self, index: slice) -> list[dict[str, Any]]: ...
    def __getitem__(self, index: int | slice) -> dict[str, Any] | list[dict[str, Any]]:
        if isinstance(index, str):
            raise TypeError(f"a table's items are its rows; for a column, use .column({index!r})")
        if isinstance(index, slice):
            cells = [column.cells(index) for column in self._columns.values()]
            return [dict(zip(self._columns, row)) for row in zip(*cells)]
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"{self.name} has no row {index}: it has {len(self)}")
        return self[index : index + 1 or None][0]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for start in range(0, len(self), _ROWS_DECODED_AT_ONCE):
            yield from self[start : start + _ROWS_DECODED_AT_ONCE]

    def __repr__(self) -> str:
        rows = [self.columns, *(row.values() for row in self[:_ROWS_SHOWN])]
        texts = [
            [_shown(round(cell, 3) if isinstance(cell, float) else cell) for cell in row]
            for row in rows
        ]
        widths = [max(map(len, column)) for column in zip(*texts)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in texts)
        return "\n  ".join([self._caption(), *lines])

    def _caption(self) -> str:
        return f"{self.name}: {len(self):,} row{'' if len(self) == 1 else 's'}"

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Any) -> str:
            texts = (html.escape(_shown(cell)) for cell in cells)
            return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"

        rows = "".join(line("td", row.values()) for row in self[:_ROWS_SHOWN])
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table><thead>{line("th", self._columns)}'
            f"</thead>{rows}</table><p>{html.escape(self._caption())}</p></div>"
        )
