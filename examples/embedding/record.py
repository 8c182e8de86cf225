"""Records where TensorFlow puts sharded embeddings, in TF1 and in TF2. Usage: record.py [FOLDER]"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import recording

# isort: split
import tensorflow as tf

ROWS = 300
WIDTH = 3
MAX_SHARD_BYTES = 1000
IDS = [0, 1, 2, 3, 299]


def describe(variables: list[tf.Variable], device: str) -> dict[str, object]:
    return {
        "device": device,
        "shards": len(variables),
        "bytes": sum(each.shape.num_elements() * each.dtype.size for each in variables),
    }


def record_session(folder: Path) -> dict[str, object]:
    """One table of each kind of variable on the second CPU, looked up from the first."""
    v1 = tf.compat.v1
    with tf.Graph().as_default():
        partitioner = v1.variable_axis_size_partitioner(MAX_SHARD_BYTES)
        with tf.device("/cpu:1"), v1.variable_scope("", partitioner=partitioner):
            users = v1.get_variable("users", [ROWS, WIDTH], use_resource=False)
            items = v1.get_variable("items", [ROWS, WIDTH], use_resource=True)
        with tf.device("/cpu:0"):
            weights = v1.get_variable("weights", [WIDTH, 8], use_resource=True)
            ids = v1.placeholder(tf.int32, [None], name="ids")
            rows = v1.nn.embedding_lookup(users, ids) + v1.nn.embedding_lookup(items, ids)
            scores = tf.matmul(rows, weights)
        options = v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE, output_partition_graphs=True)
        metadata = v1.RunMetadata()
        with v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session:
            session.run(v1.global_variables_initializer())
            session.run(scores, {ids: IDS}, options, metadata)
    recording.save(folder / "run_metadata.pb", metadata.SerializeToString())
    recording.save(folder / "run_metadata.pbtxt.gz", str(metadata).encode())
    return {
        "users": describe(list(users), "CPU:1"),
        "items": describe(list(items), "CPU:1"),
        "weights": describe([weights], "CPU:0"),
    }


def record_function(folder: Path) -> dict[str, object]:
    with tf.device("/cpu:1"):
        table = tf.Variable(tf.zeros([ROWS, WIDTH]), name="table")
    with tf.device("/cpu:0"):
        weights = tf.Variable(tf.zeros([WIDTH, 8]), name="weights")

    @tf.function
    def score(ids: tf.Tensor) -> tf.Tensor:
        return tf.matmul(tf.gather(table, ids, name="lookup"), weights, name="score")

    with tempfile.TemporaryDirectory() as scratch:
        writer = tf.summary.create_file_writer(scratch)
        tf.summary.trace_on(graph=True)
        score(tf.constant(IDS))
        with writer.as_default():
            tf.summary.trace_export("graph", step=0)
        writer.close()
        (events,) = Path(scratch).iterdir()
        recording.save(folder / f"events.out.tfevents.0.{recording.HOST}", events.read_bytes())
    return {"lookup": describe([table], "CPU:1"), "score": describe([weights], "CPU:0")}


def main(folder: Path) -> None:
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    recording.write_truth(
        folder,
        {
            "function_variables": record_function(folder),
            "session_variables": record_session(folder),
            "max_shard_bytes": MAX_SHARD_BYTES,
            "from": f"TensorFlow {tf.__version__}: each variable's own shape and type, and the "
            "device that the script asked for. A function's variables go by their readers.",
        },
    )


if __name__ == "__main__":
    main(recording.output_folder(__file__))
