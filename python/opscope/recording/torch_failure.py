"""Saves PyTorch's memory snapshot if the program ends by running out of device memory."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import os
from typing import Any

from .census import remarks_of
from .recorder import Recorder
from .torch_profiler import TorchProfiler

# A ring, which holds a few steps of a large model in some tens of megabytes.
_MOST_ENTRIES = 100_000
# A program that has allocated this often since has dealt with its failure.
_ALLOCATIONS_TO_RECOVER = 100


def _ends_in_failure(trace: list[dict[str, Any]]) -> bool:
    actions = (entry["action"] for entry in reversed(trace) if entry["action"] in ("alloc", "oom"))
    return "oom" in itertools.islice(actions, _ALLOCATIONS_TO_RECOVER)


def install(recorder: Recorder, profiler: TorchProfiler, torch: Any) -> None:
    cuda = torch.cuda

    def save(process: int) -> None:
        import pickle

        # A fault here would only add to the program's own traceback.
        with contextlib.suppress(Exception):
            devices = range(cuda.device_count())
            if os.getpid() != process or not any(
                cuda.memory_stats(each).get("num_ooms") for each in devices
            ):
                return
            snapshot = cuda.memory._snapshot()
            if not any(map(_ends_in_failure, snapshot["device_traces"])):
                return
            recorder.finish()
            own: dict[str, Any] = {
                "capacities": [cuda.get_device_properties(each).total_memory for each in devices]
            }
            # The traceback still holds the frames, and with them the model.
            with contextlib.suppress(Exception):
                own["tensors"] = [each.name() for each in remarks_of(profiler.count_tensors())]
            recorder.save_failure(profiler, pickle.dumps({"opscope": own, **snapshot}, protocol=4))

    def keep_history() -> None:
        # Other allocators, such as cudaMallocAsync, keep none. An error here would stop CUDA.
        with contextlib.suppress(Exception):
            if not torch._C._cuda_isHistoryEnabled():
                cuda.memory._record_memory_history(stacks="python", max_entries=_MOST_ENTRIES)
            atexit.register(save, os.getpid())

    cuda._lazy_call(keep_history)
