"""Generates as Hugging Face's models do, from a module of that library's name."""

import importlib
import sys
import tempfile
from pathlib import Path

import torch

SOURCE = """
class GenerationMixin:
    def generate(self, inputs, max_new_tokens):
        for _ in range(max_new_tokens):
            inputs = self(inputs)[:, -1:].argmax(-1)
"""

with tempfile.TemporaryDirectory() as folder:
    module = Path(folder, "transformers/generation/utils.py")
    module.parent.mkdir(parents=True)
    module.write_text(SOURCE)
    for package in module.parents[:2]:
        (package / "__init__.py").touch()
    sys.path.insert(0, folder)
    library = importlib.import_module("transformers.generation.utils")


class Model(torch.nn.Embedding, library.GenerationMixin):
    pass


model = Model(50, 50).eval()
with torch.no_grad():
    for _ in range(3):
        model.generate(torch.ones(2, 16, dtype=torch.long), max_new_tokens=12)
