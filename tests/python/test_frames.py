"""Tables as rows and as DataFrames."""

import math

import numpy
import pandas
import pytest

import opscope
from opscope._table import PackedColumn, Table

KINDS = """
    SELECT 1 AS whole, 1 AS gaps, 0.5 AS real, 1 AS both, 'é' AS text, 1 AS mixed, x'00ff' AS blob,
           9007199254740993 AS big
    UNION ALL SELECT 2, NULL, NULL, 2.5, NULL, 'two', NULL, 0.5
    UNION ALL SELECT -3, 9007199254740993, 9e999, NULL, '', NULL, x'', NULL
"""
ROWS = [
    [1, 1, 0.5, 1.0, "é", 1, "00FF", 9007199254740993],
    [2, None, None, 2.5, None, "two", None, 0.5],
    [-3, 9007199254740993, math.inf, None, "", None, "", None],
]
TEXT = pandas.Series(["a"]).dtype


@pytest.fixture(scope="module")
def profile(examples):
    return opscope.load(examples / "pytorch")


def test_rows_are_exact(profile):
    table = profile.sql(KINDS)["result"]
    assert [list(row.values()) for row in table] == ROWS
    assert [type(value) for value in table[0].values()] == [type(value) for value in ROWS[0]]
    assert (table[-1], table[::-2]) == (table[2], [table[2], table[0]])
    assert table.column("whole") == [1, 2, -3]
    with pytest.raises(IndexError):
        table[3]
    with pytest.raises(TypeError, match="column"):
        table["whole"]


def test_a_frame_has_the_right_types_and_nulls(profile):
    frame = profile.sql(KINDS).to_pandas()

    assert list(frame.dtypes) == [
        "int64",
        "Int64",
        "float64",
        "float64",
        TEXT,
        object,
        TEXT,
        object,
    ]
    assert frame.isna().to_numpy().tolist() == [[cell is None for cell in row] for row in ROWS]
    assert frame["gaps"][2] == frame["big"][0] == 9007199254740993
    assert list(frame["text"].dropna()) == ["é", ""]


def test_json_gives_the_same_frame(profile):
    table = profile.sql(KINDS)["result"]
    names = table.columns[:-1]
    again = Table("result", {name: PackedColumn.of(table.column(name)) for name in names})
    pandas.testing.assert_frame_equal(again.to_pandas(), table.to_pandas()[names])


def test_flags_are_booleans(profile):
    assert profile.steps().to_pandas("steps")["inferred"].dtype == bool
    flags = Table("t", {"flag": PackedColumn.of([True, None, False])}).to_pandas()["flag"]
    assert (flags.dtype, flags.isna().tolist(), flags.sum()) == ("boolean", [False, True, False], 1)


def test_an_empty_table_keeps_its_columns_and_their_types(profile):
    kernels = profile.kernels().to_pandas()
    assert len(kernels) == 0
    assert list(kernels.dtypes[["name", "count", "total_us"]]) == [TEXT, "int64", "float64"]
    events = profile.sql("SELECT id, name, start_us FROM events WHERE 0").to_pandas()
    assert list(events.dtypes) == ["int64", TEXT, "float64"]


def test_a_table_prints_as_plain_text(profile):
    table = profile.sql("SELECT 'a' || char(27) AS name, 1.23456 AS us, NULL AS none")["result"]
    assert repr(table) == "result: 1 row\n  name     us     none\n  'a\\x1b'  1.235"


def test_a_notebooks_table_spells_out_escapes_and_changes_of_direction(profile):
    table = profile.sql("SELECT char(27, 8238, 10) AS name")["result"]
    assert r"\x1b\u202e\n" in table._repr_html_()


def test_changing_a_frame_leaves_the_table(profile):
    result = profile.sql("SELECT 1 AS n")
    frame = result.to_pandas()
    frame.loc[0, "n"] = 7
    assert result["result"][0] == {"n": 1}


def test_a_query_gives_the_commands_rows(profile, command, examples):
    query = "-- All of them.\nSELECT * FROM events"
    expected = command.table("result", "sql", examples / "pytorch", " " + query)
    assert list(profile.sql(query)["result"]) == expected
    assert list(profile.sql(query, top=33)["result"]) == expected[:33]


def test_millions_of_rows_arrive_whole(profile):
    rows = 2_000_000
    result = profile.sql(f"""
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT {rows})
        SELECT i, nullif(i % 4, 0) AS rest, iif(i % 2, 'odd', 'even') AS parity FROM n
    """)
    frame = result.to_pandas()

    assert numpy.array_equal(frame["i"], numpy.arange(rows))
    assert frame["rest"].isna().sum() == rows / 4
    assert frame.groupby("parity")["rest"].sum().to_dict() == {"even": rows / 2, "odd": rows}
    assert result.warnings == []
    assert "1,999,980 more rows" in str(result)
