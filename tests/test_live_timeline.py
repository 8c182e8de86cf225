"""`convert` beside TensorFlow's own timeline.Timeline, on a step that runs here and now."""

import copy
import json
from collections import Counter, defaultdict

import pytest


@pytest.fixture(scope="module")
def cpu_run():
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default():
        with tf.device("/cpu:0"):
            weights = tf.Variable(tf.ones([64, 64]), name="weights")
            left, right = tf.split(tf.matmul(tf.random.normal([32, 64]), weights), 2)
        with tf.device("/cpu:1"):
            loss = tf.reduce_sum(tf.tanh(left) * right)
        train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
        metadata = tf.RunMetadata()
        with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
            session.run(tf.global_variables_initializer())
            options = tf.RunOptions(trace_level=tf.RunOptions.SOFTWARE_TRACE)
            session.run(train, options=options, run_metadata=metadata)
    return metadata


@pytest.fixture(scope="module")
def gpu_run(cpu_run):
    """The same step as if its first device were a GPU, where each MatMul has two late kernels."""
    metadata = copy.deepcopy(cpu_run)
    executor = next(row for row in metadata.step_stats.dev_stats if row.device.endswith("CPU:0"))
    executor.device = "/job:localhost/replica:0/task:0/device:GPU:0"
    stream = metadata.step_stats.dev_stats.add(device="/device:GPU:0/stream:all")
    for node in executor.node_stats:
        if "MatMul(" in node.timeline_label:
            for delay in (500, 900):
                stream.node_stats.add(
                    node_name=f"{node.node_name}:MatMul",
                    all_start_micros=node.all_start_micros + delay,
                    all_end_rel_micros=300,
                )
    assert stream.node_stats
    return metadata


def comparable(events):
    """Events in no order, where those that share an id are tied together in place of it."""
    alone, tied = [], defaultdict(list)
    for event in events:
        if event["ph"] == "M":
            event.pop("tid", None)
        group = tied[event["cat"], event.pop("id")] if "id" in event else alone
        group.append(json.dumps(event, sort_keys=True))
    return Counter(alone) + Counter(tuple(sorted(group)) for group in tied.values())


@pytest.mark.parametrize(
    ("run", "flags", "options"),
    [
        ("cpu_run", [], {}),
        ("cpu_run", ["--no-dataflow"], {"show_dataflow": False}),
        ("cpu_run", ["--show-memory"], {"show_memory": True}),
        ("gpu_run", [], {}),
        ("gpu_run", ["--op-time", "gpu"], {"op_time": "gpu"}),
        ("gpu_run", ["--op-time", "all"], {"op_time": "all"}),
    ],
)
def test_convert_writes_what_timeline_writes(opscope, request, run, flags, options):
    from tensorflow.python.client.timeline import Timeline

    metadata = request.getfixturevalue(run)
    ours = opscope.run("convert", "-", "-o", "-", *flags, stdin=metadata.SerializeToString()).stdout
    theirs = Timeline(copy.deepcopy(metadata.step_stats)).generate_chrome_trace_format(**options)

    ours, theirs = (comparable(json.loads(text)["traceEvents"]) for text in (ours, theirs))
    assert (list(ours - theirs), list(theirs - ours)) == ([], [])
