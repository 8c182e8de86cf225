"""What the command lines of these checks share."""

import argparse
from pathlib import Path


def parser_for(name: str, description: str | None) -> argparse.ArgumentParser:
    prog = f"python -m bench.closed_loop.{name}"
    parser = argparse.ArgumentParser(prog=prog, description=description)
    parser.add_argument("--opscope", type=Path, default=Path("build/opscope"))
    return parser
