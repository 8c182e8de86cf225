"""`shapes` on the command line, and its printed code in a real TensorFlow."""

import functools
import json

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


@pytest.mark.parametrize("flags", [[], ["--buckets", 2]])
def test_an_ops_line_break_is_spelt_out(opscope, flags):
    events = []
    for step in range(4):
        place = {"ph": "X", "pid": 1, "tid": 1, "ts": 100 * step}
        sizes = {"Input Dims": [[8, 10 + step]], "Input type": ["float"]}
        events += [
            {**place, "cat": "user_annotation", "name": f"ProfilerStep#{step}", "dur": 100},
            {**place, "cat": "cpu_op", "name": "aten::one\nline", "dur": 50, "args": sizes},
        ]
    trace = json.dumps({"schemaVersion": 1, "traceEvents": events}).encode()

    assert r"aten::one\nline" in opscope.run("shapes", "-", *flags, stdin=trace).stdout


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


@pytest.mark.parametrize("framework", ["tensorflow", "jax", "pytorch"])
def test_batching_by_bucket_keeps_every_sample(opscope, lengths, framework):
    import numpy as np

    samples = [(np.ones(size, "float32"), label) for label, size in enumerate([3, 9, 4, 4, 10])]
    if framework == "tensorflow":
        import tensorflow as tf

        signature = (tf.TensorSpec([None]), tf.TensorSpec([], tf.int32))
        samples = tf.data.Dataset.from_generator(samples.copy, output_signature=signature)
    elif framework == "pytorch":
        import torch

        samples = [(torch.tensor(x), label) for x, label in samples]
    code = module_from(opscope, "--sizes", lengths, "--buckets", 2, "--framework", framework)

    labels = [int(label) for _, batch in code["batch_by_bucket"](samples, 2) for label in batch]
    assert sorted(labels) == [0, 1, 2, 3, 4]


def test_warming_up_tensorflow_trains_nothing(opscope, lengths):
    import tensorflow as tf

    weight = tf.Variable(1.0)
    step = tf.function(lambda x: weight.assign_add(1 + tf.reduce_sum(x)), autograph=False)
    module_from(opscope, "--sizes", lengths, "--buckets", 2)["warm_up"](step, tf.ones([2, 3]))

    assert step.experimental_get_tracing_count() == 2
    assert weight == 1


def test_warming_up_jax_leaves_donated_weights_alive(opscope, lengths):
    import jax

    traced = []
    step = jax.jit(lambda w, x: traced.append(x.shape) or w + x.sum(), donate_argnums=0)
    weight, x = jax.numpy.ones(3), jax.numpy.ones([2, 3])
    code = module_from(opscope, "--sizes", lengths, "--buckets", 2, "--framework", "jax")
    code["warm_up"](functools.partial(step, weight), x)

    assert step(weight, code["pad_to_bucket"](x)).tolist() == [7, 7, 7]
    assert traced == [(2, 4), (2, 10)]


def test_pytorch_trains_the_same_after_warming_up(opscope, lengths):
    import torch

    code = module_from(opscope, "--sizes", lengths, "--buckets", 2, "--framework", "pytorch")

    def train(warm_up_at):
        torch.manual_seed(0)
        model = torch.nn.Sequential(
            torch.nn.Linear(1, 3), torch.nn.BatchNorm1d(3), torch.nn.Dropout()
        )
        optimizer = torch.optim.AdamW(model.parameters(), 0.1)
        schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1)

        def step(x):
            (model(x.reshape(-1, 1)) - 1).square().sum().backward()
            optimizer.step()
            schedule.step()

        for number in range(3):
            x = torch.rand(2, 4)
            if number == warm_up_at:
                code["warm_up"](step, x)
            step(x)
        return {name: value.tolist() for name, value in model.state_dict().items()}

    assert train(0) == train(1) == train(None)
