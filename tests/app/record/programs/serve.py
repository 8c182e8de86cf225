"""A profiler server of `tensorflow` or `jax`. Works while its last line of input was `work`."""

import sys
import threading
import time

framework, port = sys.argv[1], int(sys.argv[2])
if framework == "jax":
    import jax

    x, function = jax.numpy.ones((8, 8)), jax.jit(jax.numpy.tanh)
    server, marker = jax.profiler.start_server(port), jax.profiler.StepTraceAnnotation
else:
    import tensorflow as tf

    x, function = tf.ones((8, 8)), tf.function(tf.tanh)
    tf.profiler.experimental.server.start(port)
    marker = tf.profiler.experimental.Trace
function(x)
working, at_step = threading.Event(), threading.Lock()


def work():
    for step in range(10**9):
        working.wait()
        with at_step, marker("train", step_num=step):
            float(function(x)[0, 0])
            time.sleep(0.05)
        time.sleep(0.001)


threading.Thread(target=work, daemon=True).start()
for line in sys.stdin:
    working.set() if line == "work\n" else working.clear()
    with at_step:
        print("ok", flush=True)
