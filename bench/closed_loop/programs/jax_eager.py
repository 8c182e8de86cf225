"""A JAX loop whose step is not compiled."""

from typing import Any

import clock
import jax
import jax.numpy as jnp


def loss_of(layers: list[Any], batch: Any) -> Any:
    hidden = batch
    for weights in layers:
        hidden = jnp.tanh(hidden @ weights)
    return jnp.mean((hidden - batch) ** 2)


def train_step(layers: list[Any], batch: Any) -> tuple[list[Any], Any]:
    loss, gradients = jax.value_and_grad(loss_of)(layers, batch)
    return [each - 0.01 * slope for each, slope in zip(layers, gradients, strict=True)], loss


batch, *layers = jax.random.normal(jax.random.key(0), (7, 64, 64)) / 8
for _ in range(1 << 20):
    layers, loss = train_step(layers, batch)
    loss.block_until_ready()
    clock.tick()
