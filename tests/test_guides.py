"""Runs every command and program in docs/guides, and looks for the output that they show."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
GUIDES = sorted((ROOT / "docs" / "guides").glob("*.md"))

TRAINING_PROGRAM = """
import torch

model = torch.nn.Linear(64, 64)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(50):
    model(torch.ones(8, 64)).sum().backward()
    optimizer.step()
"""
GENERATING_PROGRAM = """
import torch

model, state = torch.nn.Linear(64, 64), torch.ones(1, 64)
with torch.no_grad():
    for _ in range(50):
        state = model(state)
"""


def blocks_of(guide):
    return re.findall(r"^```(\w*)\n(.*?)^```$", guide.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_works_as_written(opscope, examples, guide, tmp_path):
    (tmp_path / "examples").symlink_to(examples)
    (tmp_path / "train.py").write_text(TRAINING_PROGRAM)
    (tmp_path / "generate.py").write_text(GENERATING_PROGRAM)
    path = [opscope.path.parent, Path(sys.executable).parent, os.environ["PATH"]]
    environment = {
        **os.environ,
        "PATH": os.pathsep.join(map(str, path)),
        "PYTHONPATH": str(ROOT / "python"),
        "OPSCOPE_PROGRAM": str(opscope.path),
        "COLUMNS": "110",
    }
    assert blocks_of(guide)

    for language, block in blocks_of(guide):
        lines, shown = block.splitlines(), []
        if language == "console":
            shown = [line for line in lines if not line.startswith("$ ") and line != "..."]
            # These show a failing status where they mean to.
            block = "\n".join(line[2:] for line in lines if line.startswith("$ "))
        runner = {"python": [sys.executable], "sh": ["sh", "-e"], "console": ["sh"]}[language]
        done = subprocess.run(
            [*runner, "-c", block],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=300,
        )

        assert done.returncode == 0, block + done.stderr
        assert [line for line in shown if line not in done.stdout.splitlines()] == [], done.stdout
