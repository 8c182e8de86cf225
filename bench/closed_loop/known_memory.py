"""Training programs whose memory is known by construction.

Run as `python known_memory.py FRAMEWORK [half|checkpoint]`. Each has BLOCKS blocks of two square
layers, all in float32, and trains them with Adam.
"""

import sys
from typing import Any

BLOCKS, WIDTH, BATCH = 6, 256, 4096
STEPS = 9
WEIGHT_BYTES = BLOCKS * 2 * WIDTH * WIDTH * 4
BATCH_BYTES = BATCH * WIDTH * 4


def pytorch(rows: int, checkpoints: bool) -> None:
    import torch
    from torch import nn
    from torch.utils.checkpoint import checkpoint

    class Net(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.blocks = nn.ModuleList(
                nn.Sequential(
                    *(nn.Linear(WIDTH, WIDTH, bias=False), nn.Tanh()),
                    *(nn.Linear(WIDTH, WIDTH, bias=False), nn.Tanh()),
                )
                for _ in range(BLOCKS)
            )

        def forward(self, x: Any) -> Any:
            for block in self.blocks:
                x = checkpoint(block, x, use_reentrant=False) if checkpoints else block(x)
            return x.sum()

    model = Net()
    optimizer = torch.optim.Adam(model.parameters(), fused=True)
    for _ in range(STEPS):
        model(torch.randn(rows, WIDTH)).backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)


def jax_loop(rows: int, checkpoints: bool) -> None:
    """Prints the compiler's own account of the step, in bytes."""
    import jax
    import jax.numpy as jnp

    def block(x: Any, pair: Any) -> Any:
        return jnp.tanh(jnp.tanh(x @ pair[0]) @ pair[1])

    def loss(w: Any, x: Any) -> Any:
        for number, pair in enumerate(w):
            with jax.named_scope(f"block_{number}"):
                x = (jax.checkpoint(block) if checkpoints else block)(x, pair)
        return x.sum()

    def adam(w: Any, m: Any, v: Any, x: Any) -> Any:
        slopes = jax.grad(loss)(w, x)
        m = jax.tree.map(lambda old, slope: 0.9 * old + 0.1 * slope, m, slopes)
        v = jax.tree.map(lambda old, slope: 0.99 * old + 0.01 * slope**2, v, slopes)
        return jax.tree.map(lambda a, b, c: a - 1e-3 * b / (jnp.sqrt(c) + 1e-8), w, m, v), m, v

    step = jax.jit(adam, donate_argnums=(0, 1, 2))
    state = [[[jnp.eye(WIDTH) for _ in "ab"] for _ in range(BLOCKS)] for _ in "wmv"]
    x = jnp.ones((rows, WIDTH))
    for _ in range(STEPS):
        state = step(*state, x)
    own = step.lower(*state, x).compile().memory_analysis()
    boundary = own.argument_size_in_bytes + own.output_size_in_bytes - own.alias_size_in_bytes
    print(boundary + own.temp_size_in_bytes)


def tensorflow(rows: int, checkpoints: bool) -> None:
    """Prints the allocator's own peak in the later steps. It needs TF_CPU_ALLOCATOR_USE_BFC."""
    import keras
    import tensorflow as tf

    def dense() -> Any:
        return keras.layers.Dense(WIDTH, "tanh", use_bias=False)

    tf.config.threading.set_inter_op_parallelism_threads(1)
    blocks = [keras.Sequential([dense(), dense()], name=f"block_{each}") for each in range(BLOCKS)]
    for block in blocks:
        block.build([rows, WIDTH])
    weights = [weight for block in blocks for weight in block.weights]
    optimizer = keras.optimizers.Adam()
    optimizer.build(weights)

    @tf.function  # type: ignore[untyped-decorator]
    def step(x: Any) -> None:
        with tf.GradientTape() as tape:
            for block in blocks:
                x = tf.recompute_grad(block)(x) if checkpoints else block(x)
            loss = tf.reduce_sum(x)
        optimizer.apply(tape.gradient(loss, weights), weights)

    for _ in range(STEPS):
        step(tf.random.normal([rows, WIDTH]))
    print(tf.config.experimental.get_memory_info("CPU:0")["peak"])


PROGRAMS = {"pytorch": pytorch, "jax": jax_loop, "tensorflow": tensorflow}

if __name__ == "__main__":
    PROGRAMS[sys.argv[1]](BATCH // 2 if "half" in sys.argv else BATCH, "checkpoint" in sys.argv)
