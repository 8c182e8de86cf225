"""A compiled step that no change makes faster."""

from typing import Any

import jax
import jax.numpy as jnp


def train_step(weights: Any) -> tuple[Any, Any]:
    loss, slope = jax.value_and_grad(lambda w: jnp.mean(jnp.cumsum(jnp.sin(w)) ** 2))(weights)
    return weights - 1e-6 * slope, loss


step, weights = jax.jit(train_step), jnp.linspace(-1, 1, 20_000)
for _ in range(1 << 20):
    weights, loss = step(weights)
    loss.block_until_ready()
