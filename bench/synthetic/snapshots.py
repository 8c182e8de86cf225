"""Memory snapshots in the form that PyTorch saves, of a history that is drawn block by block."""

from typing import Any

MIB = 1 << 20
Frames = list[dict[str, Any]]


def frames(*lines: str) -> Frames:
    """From "file line function", the innermost first."""
    parts = (line.split(" ", 2) for line in lines)
    return [{"filename": file, "line": int(line), "name": name} for file, line, name in parts]


TORCH = "/venv/lib/python3.12/site-packages/torch"
MAIN = frames("train.py 30 <module>")
MODEL = frames("model.py 50 forward", f"{TORCH}/nn/modules/module.py 1 _call_impl") + MAIN
WIDE = frames("?? 0 at::_ops::linear::call()", f"{TORCH}/nn/modules/linear.py 9 forward")
WIDE += frames("model.py 12 forward") + MODEL
NARROW = frames("?? 0 at::_ops::add_Tensor::call()", "model.py 13 forward") + MODEL
LOSS = frames("?? 0 at::_ops::cross_entropy_loss::call()", "train.py 8 loss_of") + MAIN
BACKWARD = frames("?? 0 at::_ops::mm::call()", "?? 0 torch::autograd::Engine::thread_main()")
UPDATE = frames(f"{TORCH}/optim/adam.py 180 _init_group") + MAIN


class History:
    """Each block has a segment of its own, which stays in the pool when the block is freed."""

    def __init__(self) -> None:
        self.entries: list[dict[str, Any]] = []
        self._segments: dict[int, int] = {}
        self._alive: dict[int, Frames] = {}
        self._spare: dict[int, list[int]] = {}
        self._next_address = 1 << 46

    def _note(self, action: str, size: int, stack: Frames, **more: int) -> None:
        time_us = 1_760_000_000_000_000 + 10 * len(self.entries)
        entry = {"action": action, "size": size, "stream": 0, "time_us": time_us}
        self.entries.append(entry | more | {"frames": list(stack)})

    def allocate(self, size: int, stack: Frames) -> int:
        if not self._spare.get(size):
            self._segments[self._next_address] = size
            self._spare[size] = [self._next_address]
            self._note("segment_alloc", size, stack, addr=self._next_address)
            self._next_address += size
        address = self._spare[size].pop()
        self._alive[address] = stack
        self._note("alloc", size, stack, addr=address)
        return address

    def free(self, address: int, stack: Frames) -> None:
        del self._alive[address]
        self._spare[self._segments[address]].append(address)
        for action in ("free_requested", "free_completed"):
            self._note(action, self._segments[address], stack, addr=address)

    def fail(self, size: int, device_free: int, stack: Frames) -> None:
        self._note("oom", size, stack, device_free=device_free)

    def forget(self) -> None:
        """As if the recording of history began only now."""
        self.entries.clear()
        self._alive = {address: [] for address in self._alive}

    def snapshot(self, last: int | None = None) -> dict[str, Any]:
        """With `last`, the history is a ring of that many entries."""
        segments = []
        for address, size in self._segments.items():
            state = "active_allocated" if address in self._alive else "inactive"
            block = {"address": address, "size": size, "requested_size": size, "state": state}
            blocks = [block | {"frames": list(self._alive.get(address, []))}]
            segments.append({"device": 0, "address": address, "total_size": size, "blocks": blocks})
        return {
            "segments": segments,
            "device_traces": [self.entries[-last:] if last else self.entries],
            "allocator_settings": {"expandable_segments": False},
        }


def training(blocks: int = 4, steps: int = 2, outer: Frames | None = None) -> History:
    """Each block has 3 MiB of weights, two moments, and activations of 40 and 10 MiB."""
    history = History()
    moments: list[int] = []
    wide, narrow, backward, update, main = (
        stack + (outer or []) for stack in (WIDE, NARROW, BACKWARD, UPDATE, MAIN)
    )
    for _ in range(blocks):
        history.allocate(3 * MIB, main)
    history.forget()
    for _ in range(steps):
        kept = [
            (history.allocate(40 * MIB, wide), history.allocate(10 * MIB, narrow))
            for _ in range(blocks)
        ]
        gradients = []
        for activations in reversed(kept):
            gradients.append(history.allocate(3 * MIB, backward))
            for address in activations:
                history.free(address, backward)
        moments = moments or [history.allocate(3 * MIB, update) for _ in range(2 * blocks)]
        for address in gradients:
            history.free(address, main)
    return history
