"""`layout --rewrite`, with real TensorFlow to load the graphs, run them and optimize them."""

import gzip
import os
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from test_live_layout import tf  # noqa: F401

# ruff: noqa: F811

IMAGE = (2, 6, 10, 8)


@pytest.fixture(scope="module")
def bench(tf):
    from bench import layout_graphs, layout_layers, layout_results, layout_rewrite

    modules = (layout_graphs, layout_layers, layout_results, layout_rewrite)
    return SimpleNamespace(**{k: v for module in modules for k, v in vars(module).items()})


@pytest.fixture
def between(tf, bench):
    """Gives the graph of an NHWC convolution, a layer, and another, whose output is `fetch`."""

    def weight(*shape):
        return tf.compat.v1.placeholder(tf.float32, shape, name="weight")

    def convolve(x):
        return tf.nn.conv2d(x, weight(3, 3, x.shape[-1] or 8, 8), 1, "SAME")

    def graph_with(layer, image=IMAGE):
        def build():
            x = convolve(tf.compat.v1.placeholder(tf.float32, image, name="image"))
            y = layer(x) if callable(layer) else bench.apply_layer(layer, x, weight)
            return [convolve(y)]

        return bench.export(build).graph_def

    return graph_with


def transposes_in(graph):
    return [node.name for node in graph.node if node.op == "Transpose" and "/to_N" in node.name]


def node_in(graph, name):
    return next(node for node in graph.node if node.name == name)


def test_layers_that_grappler_stops_at_keep_the_layout_and_their_results(opscope, bench, between):
    outcomes = {}
    for name, code in bench.CARRIED.items():
        given = between(code, image=(None, *IMAGE[1:]))
        rewritten = bench.rewrite(opscope.path, given, "6.0")
        agreement = bench.compare_results(given, rewritten, ["fetch"])
        outcomes[name] = (transposes_in(rewritten), agreement.holds)

    assert outcomes == dict.fromkeys(bench.CARRIED, (["image/to_NCHW"], True))


def test_random_graphs_keep_their_results_and_never_move_more_than_grappler(opscope, bench):
    trials = {seed: bench.try_random(opscope.path, seed) for seed in range(8)}

    faults = {seed: bench.faults_of(trial) for seed, trial in trials.items()}
    assert faults == {seed: [] for seed in trials}
    assert sum(bool(trial.given and trial.given.count) for trial in trials.values()) >= 1


def test_the_comparison_of_results_sees_a_wrong_axis(opscope, tf, bench, between):
    given = between("tf.reverse(x, [1])")
    rewritten = bench.rewrite(opscope.path, given, "6.0")
    axis = node_in(rewritten, node_in(rewritten, "ReverseV2/NCHW").input[1])
    axis.attr["value"].tensor.CopyFrom(tf.make_tensor_proto([1]))

    assert not bench.compare_results(given, rewritten, ["fetch"]).holds


def test_the_cut_falls_where_the_tensor_is_smallest(opscope, between, tmp_path):
    given = between("tf.tile(tf.nn.softmax(x[:, :1]), [1, 6, 1, 1])").SerializeToString()
    answer = opscope.json("layout", "-", "--gpu", "6.0", "--rewrite", tmp_path / "out", stdin=given)

    image = 2 * 6 * 10 * 8 * 4
    assert [row["bytes"] for row in answer["tables"]["rewrite"]] == [
        4 * image,
        2 * image + image // 3,
    ]
    cuts = {(row["from_type"], row["to_type"]) for row in answer["tables"]["added_transposes"]}
    assert {("StridedSlice", "Softmax"), ("Softmax", "Tile")} <= cuts


def test_an_activation_stays_where_tensorflow_can_fuse_it(opscope, bench, between):
    rewritten = bench.rewrite(opscope.path, between("tf.nn.softmax(tf.nn.relu(x))"), "6.0")

    assert node_in(rewritten, "Relu/NCHW").input == ["Conv2D/NCHW"]


def test_a_models_own_transposes_dissolve_in_either_direction(opscope, tf, bench):
    def build():
        x = tf.compat.v1.placeholder(tf.float32, (2, 8, 6, 10), name="image")
        filters = tf.compat.v1.placeholder(tf.float32, (3, 3, 8, 8))
        for _ in range(3):
            x = tf.nn.conv2d(tf.transpose(x, [0, 2, 3, 1]), filters, 1, "SAME")
            x = tf.nn.relu(tf.transpose(x, [0, 3, 1, 2]))
        return [x]

    given = bench.export(build).graph_def
    for capability, count in [("6.0", 0), ("8.0", 2)]:
        rewritten = bench.rewrite(opscope.path, given, capability)
        assert bench.moved_by(rewritten).count == count
        assert bench.compare_results(given, rewritten, ["fetch"]).holds


def test_a_frozen_keras_model_with_a_loop_and_a_branch_loads_and_agrees(opscope, tf, bench):
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    layers = tf.keras.layers
    stem = tf.keras.Sequential([layers.Input(IMAGE[1:]), layers.Conv2D(8, 3, padding="same")])
    stem.add(layers.BatchNormalization())
    filters = tf.random.normal([3, 3, 8, 8], stddev=0.1, seed=1)

    @tf.function(input_signature=[tf.TensorSpec([None, *IMAGE[1:]])])
    def model(image):
        x = stem(image)
        for _ in tf.range(2):
            x = tf.nn.conv2d(
                tf.reverse(tf.nn.conv2d(x, filters, 1, "SAME"), [1]), filters, 1, "SAME"
            )
        y = tf.nn.conv2d(x, filters, 1, "SAME")
        y = tf.cond(tf.reduce_max(image) > 0, lambda: tf.nn.softsign(y), lambda: -y)
        return tf.nn.conv2d(y, filters, 1, "SAME")

    given = convert_variables_to_constants_v2(model.get_concrete_function()).graph.as_graph_def()
    rewritten = bench.rewrite(opscope.path, given, "6.0")

    assert {"Enter", "Switch"} <= {node.op for node in given.node}
    assert {n.attr["data_format"].s for n in rewritten.node if n.op == "Conv2D"} == {b"NCHW"}
    # XLA takes no frozen loop, so this needs oneDNN, whoever imported TensorFlow first.
    check = "import pickle, sys; from bench.layout_results import compare_results as compare\n"
    check += "sys.exit(not compare(*pickle.load(sys.stdin.buffer), ['Identity']).holds)"
    subprocess.run(
        [sys.executable, "-c", check],
        input=pickle.dumps((given, rewritten)),
        cwd=Path(__file__).parent.parent,
        env={**os.environ, "TF_ENABLE_ONEDNN_OPTS": "1"},
        check=True,
    )


def test_a_name_keeps_its_value_or_goes(opscope, bench, between):
    given = between("tf.tanh(tf.nn.relu(x))")
    node_in(given, "fetch").attr["_class"].list.s.append(b"loc:@Relu")
    rewritten = bench.rewrite(opscope.path, given, "6.0")
    with_inner = bench.rewrite(opscope.path, given, "6.0", "--fetch", "Relu:0,fetch")

    assert not {"Conv2D", "Relu", "Tanh"} & {node.name for node in rewritten.node}
    assert bench.compare_results(given, rewritten, ["fetch"]).holds
    assert bench.compare_results(given, with_inner, ["Relu", "fetch"]).holds


def test_an_unknown_op_is_a_boundary_and_unknown_fields_are_kept(opscope, bench, between):
    given = between("tf.tanh(x)")
    mystery = node_in(given, "Tanh")
    mystery.op = "Mystery"
    mystery.attr["data_format"].s = b"NHWC"
    field_99 = b"\x9a\x06\x06future"
    for message in (given, mystery, node_in(given, "Conv2D")):
        message.MergeFromString(field_99)

    rewritten = bench.rewrite(opscope.path, given, "6.0")

    assert node_in(rewritten, "Tanh") == mystery
    assert node_in(rewritten, mystery.input[0]).op == "Transpose"
    assert node_in(rewritten, "Conv2D/NCHW").SerializeToString().endswith(field_99)
    assert rewritten.SerializeToString().endswith(field_99)


def test_an_operand_of_uncertain_rank_is_not_guessed_at(opscope, tf, bench, between):
    given = between(lambda x: x + tf.compat.v1.placeholder(tf.float32, [], name="offset"))
    assert len(transposes_in(bench.rewrite(opscope.path, given, "6.0"))) == 1

    # In so old a file, an empty shape means any shape.
    given.versions.producer = 21
    node_in(given, "offset").attr.pop("_output_shapes")
    assert node_in(bench.rewrite(opscope.path, given, "6.0"), "add").op == "AddV2"


def test_text_and_compressed_files_lose_nothing(opscope, tf, bench, between, tmp_path):
    double = tf.function(lambda x: 2.5 * tf.nn.leaky_relu(x, 0.3))
    given = between(lambda x: double(tf.nn.leaky_relu(x, 0.1)))
    (tmp_path / "given.pbtxt").write_text(str(given))
    for name in ("out.pbtxt", "out.pb.gz"):
        opscope.run("layout", tmp_path / "given.pbtxt", "--rewrite", tmp_path / name)

    from_binary = bench.rewrite(opscope.path, given, "T4")
    assert bench.read_graph(tmp_path / "out.pbtxt") == from_binary
    assert bench.read_graph(tmp_path / "out.pb.gz") == from_binary
    assert from_binary.library == given.library
    assert bench.compare_results(given, from_binary, ["fetch"]).holds


def test_a_graph_in_the_right_layout_is_written_as_it_is(opscope, bench, between):
    given = between("tf.nn.softmax(x)")

    assert bench.rewrite(opscope.path, given, "A100") == given


def test_what_cannot_be_rewritten_safely_is_refused_whole(opscope, tf, bench, between, tmp_path):
    def changed(change):
        graph = between("tf.tanh(x)")
        change(graph)
        return graph.SerializeToString()

    whole = changed(lambda graph: None)
    nested = tf.function(lambda x: tf.function(tf.nn.conv2d)(x, tf.ones([1, 1, 8, 8]), 1, "SAME"))
    calls = nested.get_concrete_function(tf.TensorSpec(IMAGE)).graph.as_graph_def()
    cases = {
        "cut short": whole[:-30],
        "cycle": changed(lambda graph: node_in(graph, "Conv2D").input.append("^Tanh")),
        "not in it": changed(lambda graph: node_in(graph, "Tanh").input.append("^nothing")),
        "names no output": changed(lambda graph: node_in(graph, "Tanh").input.append("image:x")),
        "strides": changed(lambda graph: node_in(graph, "Conv2D").attr["strides"].list.i.pop()),
        "inside functions": calls.SerializeToString(),
        "not the MetaGraphDef": bench.export(lambda: [tf.constant(1)]).SerializeToString(),
        "novelty": (str(between("x")) + "novelty: 1").encode(),
        "holds no graph": b'{"traceEvents": []}',
    }
    out = tmp_path / "out.pb"
    out.write_bytes(b"earlier")
    for cause, content in cases.items():
        assert cause in opscope.run("layout", "-", "--rewrite", out, stdin=content, status=2).stderr
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [
        ("out.pb", b"earlier")
    ]


def test_the_input_is_never_written_over(opscope, between, tmp_path):
    given = tmp_path / "graph.pb.gz"
    content = gzip.compress(between("x").SerializeToString())
    given.write_bytes(content)
    (tmp_path / "link").symlink_to(given)

    for path, target in [(given, given), (tmp_path, given), (given, tmp_path / "link")]:
        assert (
            "part of the input" in opscope.run("layout", path, "--rewrite", target, status=2).stderr
        )
    assert given.read_bytes() == content
