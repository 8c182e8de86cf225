"""Two named scopes. Prints XLA's own count of a step's FLOPs. With an argument, the batch grows."""

import sys

import jax
import jax.numpy as jnp


def loss(weights, batch):
    with jax.named_scope("wide"):
        hidden = jnp.tanh(batch @ weights[0])
    with jax.named_scope("narrow"):
        return (hidden @ weights[1]).sum()


@jax.jit
def update(weights, batch):
    return jax.tree.map(lambda w, g: w - 1e-3 * g, weights, jax.grad(loss)(weights, batch))


weights = [jnp.ones((256, 512)), jnp.ones((512, 64))]
batches = [jnp.ones((128 + step * (len(sys.argv) - 1), 256)) for step in range(9)]
for batch in batches:
    weights = update(weights, batch)  # steps
print(update.lower(weights, batches[0]).compile().cost_analysis()["flops"])
