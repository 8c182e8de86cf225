"""`layout GRAPH` beside TensorFlow's real layout optimizer, and on the files that it saves."""

import shutil
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent.parent))

IMAGE = (4, 16, 16, 8)
IMAGE_BYTES = 4 * 16 * 16 * 8 * 4


@pytest.fixture(scope="module")
def tf():
    # oneDNN runs most small NCHW graphs at once, where XLA would have to compile each.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
        import tensorflow

    return tensorflow


def test_random_graphs_get_the_transposes_of_the_real_pass(opscope, tf):
    from bench.layout_oracle import compare

    # In the last three, it matters exactly which ranks Grappler can tell.
    results = {seed: compare(opscope.path, seed) for seed in (*range(40), 154, 294, 298)}

    assert {seed: result.faults for seed, result in results.items() if result.faults} == {}
    assert sum(result.transposes > 2 for result in results.values()) >= 10
    assert sum(result.sizes_checked for result in results.values()) >= 50


def between_convolutions(tf, code):
    """The graph, and how many transposes the real pass adds to it."""
    from bench.layout_graphs import added_transposes, export, optimize

    def build():
        filters = tf.compat.v1.placeholder(tf.float32, [3, 3, 8, 8])
        x = tf.nn.conv2d(tf.compat.v1.placeholder(tf.float32, IMAGE), filters, 1, "SAME")
        names = {"tf": tf, "x": x, "y": 2.0, "low": 0.0, "high": 1.0, "filters": filters}
        exec(code, names)
        return [tf.nn.conv2d(names["x"], filters, 1, "SAME")]

    graph = export(build)
    return graph.SerializeToString(), len(added_transposes(optimize(graph, "6.0")))


@pytest.mark.parametrize(
    "broken",
    [
        "x = tf.image.resize(x, [32, 32], 'nearest')",
        "x = tf.nn.atrous_conv2d(x, filters, 2, 'SAME')",
        "x = tf.nn.softmax(x)",
        "x = tf.nn.softsign(x)",
        "x = x % y",
        "x = tf.math.divide_no_nan(x, y)",
    ],
)
def test_the_advised_code_mends_the_break(opscope, tf, broken):
    graph, before = between_convolutions(tf, broken)
    advised = opscope.table("breaks", "layout", "-", "--gpu", "6.0", stdin=graph)[0]["code"]

    assert before > 2
    assert between_convolutions(tf, advised)[1] == 2


def test_the_advised_dropout_lets_the_pass_succeed(opscope, tf):
    graph, before = between_convolutions(tf, "x = tf.nn.dropout(x, 0.5)")
    finding = opscope.json("layout", "-", "--gpu", "6.0", stdin=graph)["findings"][0]
    advised = finding["fix"].splitlines()[1].strip().replace("rate", "0.5")

    assert (finding["id"], before) == ("layout-fails", 0)
    assert between_convolutions(tf, advised)[1] >= 2


@pytest.fixture(scope="module")
def saved(tf, tmp_path_factory):
    """One model with an LRN in a nested function, in every form that TensorFlow writes."""
    folder = tmp_path_factory.mktemp("graphs")
    model = tf.Module()
    model.filters = tf.Variable(tf.ones([3, 3, 8, 8]))

    @tf.function
    def block(x):
        return tf.nn.local_response_normalization(tf.nn.conv2d(x, model.filters, 1, "SAME"))

    @tf.function(input_signature=[tf.TensorSpec([None, *IMAGE[1:]])])
    def serve(x):
        return tf.nn.conv2d(block(x), model.filters, 1, "SAME")

    model.serve = serve
    graph = serve.get_concrete_function().graph
    tf.saved_model.save(model, str(folder / "saved"), signatures=serve)
    shutil.make_archive(str(folder / "saved"), "gztar", folder / "saved")
    # Only the recorded shapes say how large a captured variable is.
    graph_def = graph.as_graph_def(add_shapes=True)
    tf.io.write_graph(graph_def, str(folder), "graph.pb", as_text=False)
    tf.io.write_graph(graph_def, str(folder), "graph.pbtxt")
    meta_graph = tf.compat.v1.train.export_meta_graph(graph_def=graph_def, graph=graph)
    (folder / "model.meta").write_bytes(meta_graph.SerializeToString())
    (folder / "meta.pbtxt").write_text(str(meta_graph))
    with tf.summary.create_file_writer(str(folder / "logs")).as_default():
        tf.summary.graph(graph)
    with tf.summary.create_file_writer(str(folder / "traced")).as_default():
        tf.summary.trace_on(graph=True)
        serve(tf.ones(IMAGE))
        tf.summary.trace_export("step", step=0)
    return folder


@pytest.mark.parametrize(
    "name",
    [
        "saved",
        "saved.tar.gz",
        "graph.pb",
        "graph.pbtxt",
        "model.meta",
        "meta.pbtxt",
        "logs",
    ],
)
def test_every_saved_form_gives_the_same_prediction(opscope, saved, name):
    answer = opscope.json("layout", saved / name, "--gpu", "T4", "--batch", IMAGE[0])

    assert [row["bytes"] for row in answer["tables"]["transposes"]] == [IMAGE_BYTES] * 4
    assert [row["type"] for row in answer["tables"]["breaks"]] == ["LRN"]
    assert answer["warnings"] == []


def test_a_traced_function_has_its_breaks_but_not_its_variables_sizes(opscope, saved):
    answer = opscope.json("layout", saved / "traced", "--gpu", "T4", "--batch", IMAGE[0])

    assert [row["type"] for row in answer["tables"]["breaks"]] == ["LRN"]
    assert "unknown-size" in [warning["id"] for warning in answer["warnings"]]


def test_a_cut_file_is_refused(opscope, saved):
    whole = (saved / "saved" / "saved_model.pb").read_bytes()

    assert "cut short" in opscope.run("layout", "-", stdin=whole[:-100], status=2).stderr


def test_branches_and_loops_are_looked_into(opscope, tf):
    @tf.function(input_signature=[tf.TensorSpec(IMAGE), tf.TensorSpec([3, 3, 8, 8])])
    def model(x, filters):
        for _ in tf.range(3):
            x = tf.nn.conv2d(tf.nn.softmax(tf.nn.conv2d(x, filters, 1, "SAME")), filters, 1, "SAME")
        y = tf.nn.conv2d(x, filters, 1, "SAME")
        y = tf.cond(x[0, 0, 0, 0] > 0, lambda: tf.nn.softsign(y), lambda: tf.nn.relu(y))
        return tf.nn.conv2d(y, filters, 1, "SAME")

    graph = model.get_concrete_function().graph.as_graph_def().SerializeToString()
    breaks = opscope.table("breaks", "layout", "-", "--gpu", "6.0", stdin=graph)

    assert {"Softmax", "Softsign"} <= {row["type"] for row in breaks}


def test_an_event_file_with_both_gives_its_graph_only_when_asked(opscope, tf, examples, tmp_path):
    recorded = examples / "tensorflow1-session" / "run_metadata.pb"
    with tf.Graph().as_default() as graph:
        tf.constant(1)
        with tf.compat.v1.summary.FileWriter(str(tmp_path), graph) as writer:
            writer.add_run_metadata(tf.compat.v1.RunMetadata.FromString(recorded.read_bytes()), "1")

    assert not opscope.table("layout", "layout", tmp_path)[0]["predicted"]
    assert opscope.table("layout", "layout", tmp_path, "--gpu", "T4")[0]["predicted"]
