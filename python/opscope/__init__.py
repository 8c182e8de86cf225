"""opscope's Python side."""
