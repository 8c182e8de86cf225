"""What a profiler can break. Runs the function that is named, and then prints "done"."""

import contextlib
import resource
import sys
import threading
import time

import torch
from torch.utils import swap_tensors

model = torch.nn.Linear(8, 8)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
x = torch.ones(4, 8)


def step():
    model(x).sum().backward()
    optimizer.step()
    optimizer.zero_grad()


def train(in_step_five=None):
    for number in range(14):
        step()
        if number == 4 and in_step_five:
            in_step_five()


def on_a_thread(function):
    failures = []
    threading.excepthook = failures.append
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()
    assert not failures, failures


def swap():
    torch.__future__.set_swap_module_params_on_conversion(True)
    model.double().float()
    model.load_state_dict({name: value + 1 for name, value in model.state_dict().items()})
    swap_tensors(x, torch.zeros(4, 8))


def swap_before_training():
    with torch.no_grad():
        model(x)
    swap()
    train()


def swap_in_training():
    train(swap)


def swap_on_a_thread():
    train(lambda: on_a_thread(swap))


def swap_after_training_on_a_thread():
    on_a_thread(lambda: [step() for _ in range(5)])
    swap()


def profile():
    with torch.profiler.profile() as theirs:
        model(x)
    assert "aten::addmm" in theirs.key_averages().table()


def profile_on_a_thread():
    train(lambda: on_a_thread(profile))


def profile_beside_training_on_a_thread():
    on_a_thread(lambda: train(lambda: on_a_thread(profile)))


def endless_step():
    """Two million ops, which would take the profiler some 8 GB to save."""
    y = model(x).detach()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for _ in range(300_000):
        y = torch.tanh(y * 1.01 + 0.1)
    print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) >> 10)


def growing():
    """The program's own memory grows in every step, by more than the limit."""
    held = []
    for _ in range(12):
        held.append([bytearray(b"x" * 4000) for _ in range(4000)])
        time.sleep(0.15)
        step()


def profile_during_backward():
    def start_theirs(_):
        thread.start()
        time.sleep(0.5)

    thread = threading.Thread(target=profile)
    y = model(x).sum()
    y.register_hook(start_theirs)
    y.backward()
    thread.join()
    train()
    assert not torch.autograd._profiler_enabled()


def spans_across_the_window():
    for _ in range(12):
        with torch.profiler.record_function("the program's own"):
            step()


def count_frames():
    network = torch.nn.Sequential(model, torch.nn.Tanh())
    adam = torch.optim.Adam(network.parameters())
    forward = torch.compile(network, backend="eager")
    update = torch.compile(adam.step, backend="eager")

    @torch.compile(backend="eager")
    def whole():
        network(x).sum().backward()
        adam.step()

    for _ in range(6):
        forward(x).sum().backward()
        update()
        whole()
    print(dict(torch._dynamo.utils.counters["frames"]), torch._dynamo.convert_frame.FRAME_COUNTER)


def evaluate_first():
    with torch.no_grad():
        for _ in range(20):
            model(x)
    train()


block = contextlib.nullcontext()
if sys.argv[-1].startswith("--into="):
    import opscope

    block = opscope.record(sys.argv[-1].partition("=")[2], max_size=16)
with block:
    globals()[sys.argv[1]]()
print("done")
