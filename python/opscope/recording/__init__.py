"""Records a few steps of a TensorFlow, JAX or PyTorch program with the framework's own profiler.

This package runs inside the user's interpreter, so it needs Python 3.7 and nothing else. It imports
no framework, and itself only by relative names: `opscope record` unpacks it under another name.
"""
