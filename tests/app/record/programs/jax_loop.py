"""Trains for twelve steps, or runs the statement that it is given after some step."""

import copy
import ctypes  # noqa: F401
import os  # noqa: F401
import sys
import time  # noqa: F401

import jax
import jax.numpy as jnp

last_step, statement = (int(sys.argv[1]), sys.argv[2]) if len(sys.argv) > 1 else (-1, "")


def loss(weights, x):
    return jnp.tanh(x @ weights).sum()


@jax.jit(donate_argnums=0)
def train(weights, x):
    return weights - 0.01 * jax.grad(loss)(weights, x)


weights, x = jnp.ones((64, 64)), jnp.ones((32, 64))
evaluate = jax.jit(loss)
assert isinstance(evaluate, jax.stages.Wrapped)
assert "tanh" in evaluate.lower(weights, x).as_text()
assert callable(copy.deepcopy(evaluate))
assert evaluate.__name__ == "loss"
for step in range(12):
    with jax.profiler.StepTraceAnnotation("own marker", step_num=100 + step):
        weights = train(weights, x)
    evaluate(weights, x)
    if step == last_step:
        exec(statement)
print("trained")
