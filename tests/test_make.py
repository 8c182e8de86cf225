"""On a fresh machine, every target installs a program before it needs it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAKEFILES = ["Makefile", *re.findall(r"^include (.*)", (ROOT / "Makefile").read_text(), re.M)]
TARGETS = sorted(
    target
    for name in MAKEFILES
    for line in re.findall(r"^\.PHONY:(.*)", (ROOT / name).read_text(), re.M)
    for target in line.split()
)
BASIC_PROGRAMS = "sh make find nproc test touch mkdir cp rm sed grep xargs echo dirname"

INSTALLER = """#!/bin/sh
for group; do
  case $group in
    build) programs="cmake npm" ;;
    python) programs=python3 ;;
    lint) programs="clang-format-22 clang-tidy-22" ;;
    fuzz) programs=clang++-22 ;;
    *) programs="" ;;
  esac
  for program in $programs; do cp -n "$STUB" "$PATH/$program"; done
done
"""
# Stands for every program. It makes what the next line of a recipe will look for.
STUB = """#!/bin/sh
make_program() { mkdir -p "$(dirname "$1")"; cp -n "$STUB" "$1"; }
case "$*" in
  "-m venv "*) make_program "$3/bin/python" ;;
  "create "*) make_program "$5/bin/python" ;;
  *"CXX_COMPILER=clang++ "*) echo "clang++: not found" >&2; exit 1 ;;
  "-S "*) mkdir -p "$4"; echo '"file": "a.cc"' >"$4/compile_commands.json" ;;
  "--build "*) make_program "$2/opscope"; make_program "$2/unit_tests" ;;
esac
"""


def write_program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("target", TARGETS)
def test_a_target_works_the_first_time(tmp_path, target):
    inputs = [
        "dependencies.txt",
        "tests/python/oldest.txt",
        "docs/tables.md",
        "python/opscope/_analyses.py",
        *(f"{each}/requirements.txt" for each in ("tests", "bench", "release")),
    ]
    for name in MAKEFILES + inputs:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    (tmp_path / "src").mkdir()
    write_program(tmp_path / "scripts/install-packages", INSTALLER)
    stub = write_program(tmp_path / "stub", STUB)
    # The manual asks the user for micromamba.
    programs = write_program(tmp_path / "bin/micromamba", STUB).parent
    for name in BASIC_PROGRAMS.split():
        (programs / name).symlink_to(shutil.which(name))

    environment = {"PATH": os.fspath(programs), "STUB": os.fspath(stub)}
    done = subprocess.run(
        ["make", target], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
