"""Records a TF1 Session on two CPU devices, in each of TF1's formats. Usage: record.py [FOLDER]"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import recording

# isort: split
import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.client.timeline import Timeline

BATCH_SIZE = 256
WIDTH = 512
CLASSES = 10
WARM_UP_STEPS = 5
STEPS = 3


def dense(inputs: tf.Tensor, units: int) -> tf.Tensor:
    weights = tf.get_variable("weights", [inputs.shape[1], units])
    return tf.nn.bias_add(tf.matmul(inputs, weights), tf.get_variable("bias", [units]))


def build_graph() -> tuple[tf.Operation, dict[tf.Tensor, np.ndarray]]:
    """A classifier with one layer on each device: its training op, and a feed for that."""
    features = tf.placeholder(tf.float32, [BATCH_SIZE, WIDTH], name="features")
    labels = tf.placeholder(tf.int64, [BATCH_SIZE], name="labels")
    with tf.device("/cpu:0"), tf.variable_scope("hidden"):
        hidden = tf.nn.relu(dense(features, WIDTH))
    with tf.device("/cpu:1"), tf.variable_scope("output"):
        loss = tf.losses.sparse_softmax_cross_entropy(labels, dense(hidden, CLASSES))
    optimizer = tf.train.GradientDescentOptimizer(0.01)
    random = np.random.default_rng(0)
    return optimizer.minimize(loss, colocate_gradients_with_ops=True), {
        features: random.random((BATCH_SIZE, WIDTH), dtype=np.float32),
        labels: random.integers(CLASSES, size=BATCH_SIZE),
    }


def trace_steps(log_folder: str, step_us: list[float]) -> tf.RunMetadata:
    """Writes every step's RunMetadata to an event file, and returns the last."""
    train, feed = build_graph()
    options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE, output_partition_graphs=True)
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
        session.run(tf.global_variables_initializer())
        for _ in range(WARM_UP_STEPS):
            session.run(train, feed, options, tf.RunMetadata())
        traces = [tf.RunMetadata() for _ in range(STEPS)]
        for metadata in traces:
            with recording.stopwatch(step_us):
                session.run(train, feed, options, metadata)
        with tf.summary.FileWriter(log_folder, session.graph) as writer:
            for step, metadata in enumerate(traces):
                writer.add_run_metadata(metadata, f"step_{step}", step)
    return traces[-1]


def main(folder: Path) -> None:
    tf.disable_v2_behavior()
    step_us: list[float] = []
    with tempfile.TemporaryDirectory() as scratch:
        metadata = trace_steps(scratch, step_us)
        (events,) = Path(scratch).iterdir()
        recording.save(folder / f"events.out.tfevents.0.{recording.HOST}", events.read_bytes())
    recording.save(folder / "run_metadata.pb", metadata.SerializeToString())
    recording.save(folder / "run_metadata.pbtxt", str(metadata).encode())
    host_ops = recording.top_ops(
        (node.node_name, 1, node.all_end_rel_micros)
        for device in metadata.step_stats.dev_stats
        if "/device:CPU:" in device.device
        for node in device.node_stats
    )
    timeline = Timeline(metadata.step_stats).generate_chrome_trace_format(show_memory=True)
    recording.save(folder / "timeline.json", timeline.encode())
    recording.write_truth(
        folder,
        {
            "steps": STEPS,
            "step_us": step_us,
            "host_ops": host_ops,
            "from": f"TensorFlow {tf.__version__}. steps: those in the event file; the other files "
            "hold only the last. step_us: a stopwatch around Session.run, which includes starting "
            "and collecting the trace. host_ops: all_end_rel_micros of the nodes on the "
            "/device:CPU:N devices in run_metadata.pb.",
        },
    )


if __name__ == "__main__":
    main(recording.output_folder(__file__))
