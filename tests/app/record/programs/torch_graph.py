"""PyTorch's recipe for a whole network in a CUDA graph, after N eager steps, on the CPU."""

import importlib.abc
import sys

is_capturing = False


class Graph:
    def capture_begin(self):
        global is_capturing
        is_capturing = True

    def capture_end(self):
        global is_capturing
        is_capturing = False

    def replay(self):
        x.sinh()


class StandIn(importlib.abc.MetaPathFinder):
    """Puts Graph in place as PyTorch's import nears its end, and so before any hook."""

    def find_spec(self, *_):
        cuda = sys.modules.get("torch.cuda")
        if hasattr(cuda, "CUDAGraph"):
            cuda.CUDAGraph = Graph


def forbidden_in_capture(function):
    def check(*args):
        assert not is_capturing
        return function(*args)

    return check


sys.meta_path.insert(0, StandIn())
import torch  # noqa: E402

torch.cuda.is_initialized = lambda: True
torch.cuda.is_current_stream_capturing = lambda: is_capturing
torch.cuda.synchronize = forbidden_in_capture(lambda: None)
torch.profiler.profile.stop = forbidden_in_capture(torch.profiler.profile.stop)
model, x = torch.nn.Linear(8, 8), torch.ones(4, 8)
optimizer = torch.optim.SGD(model.parameters(), 0.1)


def step():
    model(x).sum().backward()
    optimizer.step()


for _ in range(int(sys.argv[1])):
    step()
graph = torch.cuda.CUDAGraph()
graph.capture_begin()
step()
graph.capture_end()
for _ in range(12):
    graph.replay()
