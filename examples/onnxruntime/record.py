"""Records five inferences of a conv net in ONNX Runtime. Usage: record.py [FOLDER]"""

import json
import sys
import tempfile
from pathlib import Path

# Last on the path, so that the folder named onnxruntime cannot stand in for the package.
sys.path.append(str(Path(__file__).resolve().parents[1]))

import recording

# isort: split
import numpy as np
import onnx
import onnxruntime

INPUT_SHAPE = (8, 3, 96, 96)
RUNS = 5
NODE_SUFFIX = "_kernel_time"

MODEL = """
<ir_version: 9, opset_import: ["": 18]>
convnet (float[8, 3, 96, 96] images) => (float[8, 10] probabilities) {
    conv1 = Conv(images, conv1_weights)
    relu1 = Relu(conv1)
    pool1 = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(relu1)
    conv2 = Conv(pool1, conv2_weights)
    relu2 = Relu(conv2)
    pool2 = GlobalAveragePool(relu2)
    flatten = Flatten(pool2)
    logits = MatMul(flatten, logits_weights)
    probabilities = Softmax(logits)
}
"""
WEIGHT_SHAPES = {
    "conv1_weights": (32, 3, 3, 3),
    "conv2_weights": (64, 32, 3, 3),
    "logits_weights": (64, 10),
}


def build_model(random: np.random.Generator) -> bytes:
    model = onnx.parser.parse_model(MODEL)
    for node in model.graph.node:
        node.name = node.output[0]
    for name, shape in WEIGHT_SHAPES.items():
        weights = random.normal(0, 0.1, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return model.SerializeToString()


def main(folder: Path) -> None:
    onnxruntime.disable_telemetry_events()
    random = np.random.default_rng(0)
    feed = {"images": random.random(INPUT_SHAPE, dtype=np.float32)}
    step_us: list[float] = []
    with tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        options.enable_profiling = True
        options.profile_file_prefix = str(Path(scratch) / "profile")
        session = onnxruntime.InferenceSession(
            build_model(random), options, providers=["CPUExecutionProvider"]
        )
        for _ in range(RUNS):
            with recording.stopwatch(step_us):
                session.run(None, feed)
        trace = Path(session.end_profiling()).read_bytes()

    recording.save(folder / "onnxruntime_profile.json", trace)
    recording.write_truth(
        folder,
        {
            "steps": RUNS,
            "step_us": step_us,
            "host_ops": recording.top_ops(
                (event["name"].removesuffix(NODE_SUFFIX), 1, event["dur"])
                for event in json.loads(trace)
                if event["name"].endswith(NODE_SUFFIX)
            ),
            "from": f"ONNX Runtime {onnxruntime.__version__}. step_us: a stopwatch around "
            f"InferenceSession.run. host_ops: sums of the profile's {NODE_SUFFIX} events.",
        },
    )


if __name__ == "__main__":
    main(recording.output_folder(__file__))
