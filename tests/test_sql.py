import csv
import gzip
import io
import json
import re
from collections import Counter
from pathlib import Path

import pytest

PAGE = (Path(__file__).parent.parent / "docs" / "sql.md").read_text()
EXAMPLES = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def query(opscope, examples):
    def run(text, *flags, example="pytorch"):
        return opscope.table("result", "sql", examples / example, text, *flags)

    return run


@pytest.fixture(scope="module")
def trace(examples):
    text = gzip.decompress((examples / "pytorch" / "example.pt.trace.json.gz").read_bytes())
    return json.loads(text)["traceEvents"]


@pytest.mark.parametrize("text", EXAMPLES)
def test_each_documented_example_has_an_answer(query, text):
    assert bool(query(text)) == ("work.launch" not in text)


def test_the_costliest_ops_are_pytorchs_own(query, examples):
    truth = json.loads((examples / "pytorch" / "truth.json").read_text())["host_ops"]
    rows = {row["op"]: row for row in query(EXAMPLES[0].replace("LIMIT 10", ""))}
    for name, figures in truth.items():
        assert rows[name]["self_us"] == pytest.approx(figures["self_us"], rel=0.01)


def test_arguments_are_the_files(query, trace):
    shapes = Counter(str(e["args"]["Input Dims"]) for e in trace if e["name"] == "aten::conv2d")
    assert {str(json.loads(row["shapes"])): row["count"] for row in query(EXAMPLES[2])} == shapes


def test_allocations_are_the_files(query, trace):
    sizes = [event["args"]["Bytes"] for event in trace if event["name"] == "[memory]"]
    assert Counter(row["bytes"] for row in query("SELECT bytes FROM allocations")) == Counter(sizes)


def test_counters_are_the_files(opscope):
    events = [
        {"ph": "X", "name": "a", "pid": 1, "tid": 1, "ts": 10, "dur": 9},
        {"ph": "C", "name": "queue", "pid": 1, "tid": 1, "ts": 12, "args": {"depth": 3}},
    ]
    text = "SELECT time_us, name, series, value FROM counters"
    rows = opscope.table("result", "sql", "-", text, stdin=json.dumps(events).encode())
    assert rows == [{"time_us": 2, "name": "queue", "series": "depth", "value": 3}]


@pytest.mark.parametrize("table", ["events", "arguments", "tracks", "allocations", "counters"])
def test_the_documented_schema_is_the_real_one(query, table):
    section = PAGE.split(f"### `{table}`")[1].split("\n#")[0]
    cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    documented = re.findall(r"`(\w+)`", " ".join(cells))
    real = query(f"SELECT name FROM schema_columns WHERE table_name = '{table}'")
    assert sorted(documented) == sorted(row["name"] for row in real)


@pytest.mark.parametrize("example", ["jax", "tensorflow-slow-input", "tensorflow1-session"])
def test_every_listed_table_can_be_read(query, example):
    names = [row["name"] for row in query("SELECT name FROM schema_tables")]
    parts = [f"SELECT '{name}' AS name, count(*) AS count FROM {name}" for name in names]
    counts = {r["name"]: r["count"] for r in query(" UNION ALL ".join(parts), example=example)}
    assert list(counts) == names
    assert counts["events"] > counts["ops"] > counts["steps"] > 0


@pytest.mark.parametrize("also", ["", "WHERE EXISTS (SELECT * FROM events)"])
def test_a_commands_table_is_the_same_with_the_same_filters(opscope, examples, query, also):
    flags = ["--steps", "5:6", "--match", "conv"]
    expected = opscope.table("ops", "ops", examples / "pytorch", *flags)
    assert expected
    assert query(f"SELECT * FROM ops {also}", *flags) == expected


def test_a_filter_that_matches_nothing_is_an_error(opscope, examples):
    arguments = ["sql", examples / "pytorch", "SELECT * FROM events", "--steps", "99"]
    assert "matches no step" in opscope.run(*arguments, status=2).stderr


def test_text_counts_the_rows_that_csv_holds(opscope, examples):
    arguments = ["sql", examples / "pytorch", "SELECT id, arguments FROM events LIMIT 50"]
    assert "30 rows left out" in opscope.run(*arguments).stdout
    rows = csv.DictReader(io.StringIO(opscope.run(*arguments, "--format", "csv").stdout))
    assert [int(row["id"]) for row in rows] == list(range(50))


def test_a_wrong_query_gets_sqlites_message(opscope, examples):
    done = opscope.run("sql", examples / "pytorch", "SELECT * FROM evnets", status=2)
    assert "no such table: evnets" in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("text", ["ATTACH 'made.db' AS other", "VACUUM INTO 'made.db'"])
def test_a_query_makes_no_file(opscope, examples, tmp_path, text):
    opscope.run("sql", examples / "pytorch", text, status=2, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
