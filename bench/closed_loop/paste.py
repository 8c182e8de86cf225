"""Pastes what `opscope try` prints into a program, as its reader would."""

import ast
import re
from pathlib import Path


def _add_keywords(tree: ast.AST, line: int, code: str) -> None:
    new = next(node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Call))
    name = ast.unparse(new.func).rpartition(".")[2]
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    call = next(
        c for c in calls if c.func.end_lineno == line and ast.unparse(c.func).endswith(name)
    )
    given = {keyword.arg for keyword in new.keywords}
    call.keywords = [each for each in call.keywords if each.arg not in given] + new.keywords


def _insert(tree: ast.AST, line: int, code: str) -> None:
    blocks = [node.body for node in ast.walk(tree) if isinstance(getattr(node, "body", 0), list)]  # type: ignore[attr-defined]
    places = [(block, i) for block in blocks for i, node in enumerate(block) if node.lineno >= line]
    block, index = min(places, key=lambda place: place[0][place[1]].lineno)
    if code.startswith("with "):
        (around,) = ast.parse(code.partition("  #")[0] + " pass").body
        around.body = [block[index]]  # type: ignore[attr-defined]
        block[index] = ast.copy_location(around, block[index])
    else:
        block[index:index] = [ast.copy_location(new, block[index]) for new in ast.parse(code).body]


def paste(program: Path, printed: str) -> dict[str, str]:
    """Returns the variables to export."""
    tree, variables = ast.parse(program.read_text()), {}
    for text in printed.splitlines():
        if exported := re.fullmatch(r"export (\w+)=(.*)", text):
            variables[exported[1]] = exported[2]
            continue
        place, code = text.split("  ", 1)
        change = _insert if "  # " in code else _add_keywords
        change(tree, int(place.rpartition(":")[2]), code)
    program.write_text(ast.unparse(tree))
    return variables
