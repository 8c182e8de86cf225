import sys

import jax
import jax.numpy as jnp

import opscope

update = jax.jit(lambda x: jnp.tanh(x @ x))
x = jnp.ones((300, 300))
with opscope.record(sys.argv[1], skip=2, num_steps=3) as recording:
    for step in range(8):
        with jax.profiler.StepTraceAnnotation("own", step_num=100 + step):
            x = update(x)
        recording.step()
