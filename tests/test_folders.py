"""The folders of src/ are what docs/architecture.md says, and includes run one way."""

import graphlib
import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SRC = ROOT / "src"


def libraries_in(root):
    paths = [*root.iterdir(), *root.glob("app/*"), *root.glob("import/names")]
    return [path for path in paths if path.is_dir() and path.name != "app"]


def documented_uses():
    """By folder, every folder that it may include: itself, those in its row, and theirs."""
    text = (ROOT / "docs/architecture.md").read_text().split("## Folders")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(?:app/|import/)?(\w+)` \|.*\|(.*)\|$", text, re.MULTILINE)
    uses = {}
    for folder, cell in rows:
        named = list(uses) if cell.strip().startswith("all") else re.findall(r"`(\w+)`", cell)
        uses[folder] = {folder, "base", *named}
    for _ in rows:
        uses = {folder: set().union(*(uses[each] for each in uses[folder])) for folder in uses}
    return uses


@pytest.fixture(scope="module")
def visible(opscope):
    """By target of the build, the folders of src/ that are on its include path."""
    by_target = {}
    for entry in json.loads((opscope.path.parent / "compile_commands.json").read_text()):
        target = re.search(r"-o CMakeFiles/([\w-]+)\.dir/", entry["command"])[1]
        paths = [Path(word[2:]) for word in shlex.split(entry["command"]) if word.startswith("-I")]
        reached = {each.resolve() for path in paths for each in libraries_in(path)}
        by_target[target] = {each.name for each in libraries_in(SRC) if each.resolve() in reached}
    return by_target


def test_the_table_lists_every_folder():
    assert set(documented_uses()) == {path.name for path in libraries_in(SRC)}


def test_each_library_sees_exactly_the_folders_of_its_row(visible):
    uses = documented_uses()
    del uses["names"]  # It is compiled with `import`.

    assert {folder: visible[f"opscope_{folder}"] for folder in uses} == uses


@pytest.mark.parametrize("library", ["derive", "features"])
def test_no_subfolders_include_each_other_in_a_circle(library):
    uses = {
        folder.name: {
            other
            for path in folder.rglob("*.*")
            for other in re.findall(rf'#include "{library}/(\w+)/', path.read_text())
            if other != folder.name
        }
        for folder in (SRC / library).iterdir()
        if folder.is_dir()
    }

    assert any(uses.values())
    graphlib.TopologicalSorter(uses).prepare()


def test_the_helper_programs_see_only_their_own_folders(visible):
    helpers = {name: seen for name, seen in visible.items() if name.startswith("opscope-")}
    allowed = {
        "opscope-onednn": {"base", "tune"},
        "opscope-cudnn": {"base", "tune"},
        "opscope-grpc": set(),
        "opscope-tracer": {"record"},
    }

    assert "opscope-onednn" in helpers
    assert helpers == {name: allowed[name] for name in helpers}


@pytest.mark.parametrize(
    ("path", "header", "passes"),
    [
        ("src/base/a.cc", '"base/text.h"', True),
        ("src/base/a.cc", '"../cli/command.h"', False),
        ("src/import/xspace/a.h", "<base/../cli/command.h>", False),
        ("tracer/a.cc", '"../src/base/text.h"', False),
    ],
)
def test_the_build_refuses_a_path_that_climbs(tmp_path, path, header, passes):
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text(f"#include {header}\n")
    check = ["cmake", f"-DROOT={tmp_path}", "-P", ROOT / "cmake/check_includes.cmake"]

    assert (subprocess.run(check, capture_output=True).returncode == 0) == passes
