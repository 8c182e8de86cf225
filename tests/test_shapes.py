"""`shapes` on the command line, and its printed code in a real TensorFlow."""

import pytest


@pytest.fixture
def lengths(tmp_path):
    path = tmp_path / "lengths.txt"
    path.write_text("3\n4\n4\n9\n10\n10\n")
    return path


def module_from(opscope, *arguments, **options):
    module = {}
    exec(opscope.run("shapes", *arguments, "--code", **options).stdout, module)
    return module


def test_sizes_need_no_profile_and_csv_holds_the_buckets(opscope, lengths):
    text = opscope.run("shapes", "--sizes", lengths, "--buckets", 2, "--format", "csv").stdout

    assert [line.split(",")[:3] for line in text.splitlines()] == [
        ["size", "second_size", "samples"],
        ["4", "", "3"],
        ["10", "", "3"],
    ]


def test_a_profile_gives_the_framework(opscope, examples, lengths):
    (row,) = opscope.table("bucket_code", "shapes", examples / "pytorch", "--sizes", lengths)

    assert row["framework"] == "PyTorch"
    compile(row["code"], "buckets.py", "exec")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "a profile, --sizes FILE, or both"),
        (["--sizes", "absent.txt"], "cannot read sizes from absent.txt"),
        (["--sizes", "-", "--buckets", "0"], "--buckets takes a whole number from 1"),
        (["--sizes", "-", "--step-time", "80"], "with its unit"),
        (["--sizes", "-"], "holds no sizes"),
    ],
)
def test_wrong_usage_says_what_to_do(opscope, arguments, message):
    assert message in opscope.run("shapes", *arguments, status=2).stderr


def test_the_printed_code_stops_tensorflow_from_retracing(opscope, lengths, tmp_path):
    import tensorflow as tf

    code = module_from(opscope, "--sizes", lengths, "--buckets", 2)
    batches = [tf.ones([2, length, 3]) for length in (3, 4, 9, 4, 10, 7)]

    def traces(name, warm_up, pad):
        step = tf.function(lambda x: tf.reduce_sum(x), autograph=False)
        warm_up(step, batches[0])
        before = step.experimental_get_tracing_count()
        with tf.profiler.experimental.Profile(str(tmp_path / name)):
            for number, batch in enumerate(batches):
                with tf.profiler.experimental.Trace("train", step_num=number, _r=1):
                    assert step(pad(batch)) == tf.size(batch, tf.int64).numpy()
        result = opscope.json("shapes", tmp_path / name)
        assert (
            len(result["tables"]["compilations"]) == step.experimental_get_tracing_count() - before
        )
        return [row["step"] for row in result["tables"]["compilations"] if row["phase"] == "churn"]

    assert traces("before", lambda step, x: step(x), lambda x: x) == [1, 2, 4, 5]
    assert traces("after", code["warm_up"], code["pad_to_bucket"]) == []


def test_the_printed_code_batches_images_by_bucket(opscope):
    import numpy as np
    import tensorflow as tf

    sizes = [(2, 6), (6, 2), (1, 5), (5, 2)]
    text = "".join(f"{height}x{width}\n" for height, width in sizes).encode()
    samples = [(np.ones([*size, 3], "float32"), label) for label, size in enumerate(sizes)]
    signature = (tf.TensorSpec([None, None, 3]), tf.TensorSpec([], tf.int32))
    dataset = tf.data.Dataset.from_generator(lambda: samples, output_signature=signature)

    for framework, source in ("tensorflow", dataset), ("jax", samples):
        arguments = "--sizes", "-", "--buckets", 2, "--framework", framework
        batches = module_from(opscope, *arguments, stdin=text)["batch_by_bucket"](source, 2)
        assert [(tuple(x.shape), np.sum(x), list(np.array(y))) for x, y in batches] == [
            ((2, 2, 6, 3), (12 + 5) * 3, [0, 2]),
            ((2, 6, 2, 3), (12 + 10) * 3, [1, 3]),
        ]
