"""`placement` on what TensorFlow wrote, and on printed RunMetadata of a GPU written by hand."""

import gzip
import json

import pytest

GIB = 1 << 30


@pytest.fixture(scope="module")
def folder(examples):
    return examples / "embedding"


@pytest.fixture(scope="module")
def truth(folder):
    return json.loads((folder / "truth.json").read_text())


def summary_of(variable):
    return {
        "device": variable["device"],
        "shards": variable["shards"],
        "bytes": variable["requested_bytes"],
    }


def node(label, start_us=0, duration_us=1, rows=1):
    """A node whose output is `rows` of 256 floats on the GPU."""
    return f"""node_stats {{ node_name: "{label.split()[0]}" all_start_micros: {1000 + start_us}
      all_end_rel_micros: {duration_us} timeline_label: "{label}"
      output {{ tensor_description {{ dtype: DT_FLOAT
        shape {{ dim {{ size: {rows} }} dim {{ size: 256 }} }}
        allocation_description {{ requested_bytes: {rows * 1024} allocator_name: "GPU_0_bfc" }}
      }} }} }}"""


def run_metadata(**nodes_by_device):
    names = {
        "gpu": "/job:localhost/replica:0/task:0/device:GPU:0",
        "cpu": "/job:localhost/replica:0/task:0/device:CPU:0",
        "kernels": "/device:GPU:0/stream:all",
    }
    return "".join(
        f'dev_stats {{ device: "{names[device]}" {" ".join(nodes)} }}\n'
        for device, nodes in nodes_by_device.items()
    ).encode()


@pytest.mark.parametrize("name", ["run_metadata.pb", "run_metadata.pbtxt.gz"])
def test_both_kinds_of_variable_have_their_size(opscope, folder, truth, name):
    variables = opscope.table("variables", "placement", folder / name)
    assert {row["name"]: summary_of(row) for row in variables} == truth["session_variables"]
    assert {row["name"]: (row["kind"], row["access"]) for row in variables} == {
        "users": ("reference", "sparse"),
        "items": ("resource", "sparse"),
        "weights": ("resource", "dense"),
    }


def test_a_functions_variables_come_from_its_graph(opscope, folder, truth):
    variables = opscope.table("variables", "placement", folder / "events.out.tfevents.0.example")
    found = {row["name"].split("_")[0]: summary_of(row) for row in variables}
    assert found == truth["function_variables"]


def test_the_limits_that_give_these_shards_include_the_real_one(opscope, folder, truth):
    words = opscope.run("placement", folder / "run_metadata.pb").stdout.replace(",", "").split()
    at = words.index("max_shard_bytes")
    # 300 rows of 12 bytes make 4 shards when 75 to 99 rows fit.
    assert (int(words[at + 2]), int(words[at + 4])) == (75 * 12, 100 * 12 - 1)
    assert 75 * 12 < truth["max_shard_bytes"] < 100 * 12


def test_only_the_rows_looked_up_cross_devices(opscope, folder):
    transfers = opscope.table("transfers", "placement", folder / "run_metadata.pb")
    back = [row["bytes"] for row in transfers if row["from_device"] == "CPU:1"]
    assert sum(back) == 2 * 5 * 12  # Two tables, five ids, 12 bytes a row.


@pytest.mark.parametrize("margin", ["", "# ", "> "])
def test_a_fragment_from_inside_a_node_gives_an_answer(opscope, folder, margin):
    text = gzip.decompress((folder / "run_metadata.pbtxt.gz").read_bytes()).decode()
    start = text.index('node_name: "users/part_2"')
    lines = text[start : text.index("ptr:", start)].splitlines()
    pasted = "".join(f"{margin}{line}\n" for line in lines)
    (variable,) = opscope.table("variables", "placement", "-", stdin=pasted.encode())
    assert (variable["name"], variable["memory"], variable["requested_bytes"]) == (
        "users",
        "host",
        900,
    )


def test_rounding_is_explained(opscope):
    shard = node("table/part_0 = VariableV2()").replace("1024", "400 allocated_bytes: 512")
    text = " ".join(opscope.run("placement", "-", stdin=shard.encode()).stdout.split())
    assert "multiple of 256 bytes, so a shard of 400 bytes takes 512" in text


def advice_for(opscope, rows, *readers):
    table = [node("table = VariableV2()", rows=rows), node("table/read = Identity(table)", 1)]
    stdin = run_metadata(gpu=[*table, *readers])
    findings = opscope.json("report", "-", stdin=stdin)["findings"]
    return [finding for finding in findings if finding["id"] == "large-variable-on-gpu"]


def test_a_large_sparse_variable_gets_code_that_moves_it(opscope):
    (finding,) = advice_for(opscope, 1 << 20, node("rows = GatherV2(table/read, ids, axis)", 2))
    assert finding["cost_bytes"] == GIB
    code = "\n".join(line[2:] for line in finding["fix"].splitlines() if line.startswith("  "))
    compile(code, "fix", "exec")
    assert 'tf.device("/cpu:0")' in code
    assert "partitioner=" in code


def test_small_dense_and_mostly_read_variables_stay(opscope):
    lookup = "rows = GatherV2(table/read, ids, axis)"
    assert advice_for(opscope, 1 << 18, node(lookup, 2)) == []
    assert advice_for(opscope, 1 << 20, node(lookup, 2), node("y = MatMul(x, table/read)", 3)) == []
    assert advice_for(opscope, 1 << 20, node(lookup, 2, rows=1 << 18)) == []


def test_a_fallback_is_named_with_its_transfers(opscope):
    stdin = run_metadata(
        gpu=[
            node("conv = Conv2D(decode/_1)", 200, rows=8),
            node("top = Relu(svd/_5)", 900, rows=2),
        ],
        cpu=[
            node("decode = DecodeJpeg(file)", 0, 200),
            node("svd = Svd(conv/_3)", 300, 600, rows=2),
        ],
        kernels=[node("conv:Conv2D", 200, 100), node("top:Relu", 900, 100)],
    )
    result = opscope.json("placement", "-", stdin=stdin)
    (finding,) = result["findings"]
    assert (finding["id"], finding["subject"], finding["cost_us"]) == ("cpu-fallback", "svd", 600)
    caused = {
        row["tensor"]: row["bytes"] for row in result["tables"]["transfers"] if row["fallback"]
    }
    assert caused == {"conv": 8192, "svd": 2048}
