"""Holds the README and docs/ to the program: their commands, flags, make targets and links.

A command runs if it names a profile in examples/, or one of the stand-ins below. The guides'
blocks build on each other, so test_guides.py runs those.
"""

import functools
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FLAG = re.compile(r"(?<![\w-])--?[a-z][\w-]*")

# What the pages call a reader's own files, and the example that stands in for each.
STAND_INS = {
    "logs": "tensorflow-slow-input",
    "PATH": "tensorflow-slow-input",
    "BEFORE": "tensorflow-slow-input",
    "AFTER": "tensorflow-fixed-input",
    "fragment.txt": "tensorflow1-session/run_metadata.pbtxt",
    "saved_model": "tensorflow1-session/events.out.tfevents.0.example",
}
SIZES = "lengths.txt"
# These wait, need another program, or answer for the machine. Each has tests of its own.
NOT_RUN = {"serve", "record", "try", "capture", "doctor", "tune", "--cluster", "QUERY"}
# TensorBoard's own, which no --help of opscope lists.
TENSORBOARD_FLAGS = {
    "--load_fast",
    "--logdir_spec",
    "--max_reload_threads",
    "--reload_interval",
    "--reload_multifile",
    "--samples_per_plugin",
    "--window_title",
}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose_of(page):
    return BLOCK.sub("", page.read_text())


def spans_of(page):
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose_of(page))]


def samples_of(page):
    """Each line of shell in the page, with the output that is shown below it."""
    samples = [(span, []) for span in spans_of(page)]
    for language, block in BLOCK.findall(page.read_text()):
        if language == "console":
            for sample in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
                line, *shown = sample.splitlines()
                samples.append((line, [each for each in shown if each not in ("", "...")]))
        elif language in ("sh", ""):
            samples += [(line, []) for line in block.splitlines()]
    return samples


def commands_of(page):
    return [(line, shown) for line, shown in samples_of(page) if line.startswith("opscope ")]


def arguments_of(line):
    """The words that opscope itself reads."""
    words = [word.strip("[]") for word in shlex.split(line, comments=True)[1:]]
    ends = [at for at, word in enumerate(words) if word in ("--", "|", "||", ">", "&&")]
    return words[: min(ends, default=len(words))]


def names_a_profile(word):
    return word.startswith("examples/") or word in STAND_INS


def can_run(line):
    words = arguments_of(line)
    return NOT_RUN.isdisjoint(words) and any(names_a_profile(w) or w == SIZES for w in words)


@pytest.fixture(scope="module")
def flags(opscope):
    """Each command's flags, as its --help lists them."""
    overview = opscope.run("--help").stdout
    commands = re.findall(r"^  ([a-z]+)  ", overview.split("Commands:")[1], re.MULTILINE)
    helps = {"": overview} | {each: opscope.run(each, "--help").stdout for each in commands}
    return {
        command: set(FLAG.findall(" ".join(re.findall(r"^  (-\S+)", text, re.MULTILINE))))
        for command, text in helps.items()
    }


@pytest.fixture
def shell(opscope, examples, tmp_path):
    (tmp_path / "examples").symlink_to(examples)
    for name, example in STAND_INS.items():
        (tmp_path / name).symlink_to(examples / example)
    (tmp_path / SIZES).write_text("".join(f"{20 + n * n % 281}\n" for n in range(1000)))
    path = f"{opscope.path.parent}{os.pathsep}{os.environ['PATH']}"
    return functools.partial(
        subprocess.run,
        shell=True,
        cwd=tmp_path,
        env={**os.environ, "PATH": path, "COLUMNS": "110"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=60,
    )


def runnable_samples():
    return [
        pytest.param(line, shown, id=f"{page.stem}: {line.split('#')[0].strip()}")
        for page in PAGES
        for line, shown in commands_of(page)
        if can_run(line) and (page.parent.name != "guides" or line in spans_of(page))
    ]


@pytest.mark.parametrize(("line", "shown"), runnable_samples())
def test_a_command_succeeds_and_prints_what_is_shown(shell, line, shown):
    done = shell(line)

    assert done.returncode == 0, done.stderr
    assert done.stdout or ">" in line or "-o" in arguments_of(line)
    printed = iter(done.stdout.splitlines())
    assert [each for each in shown if each not in printed] == [], done.stdout


@every_page
def test_each_command_exists_and_has_its_flags(flags, page):
    for line, _ in commands_of(page):
        words = arguments_of(line)
        command = words[0]
        if command.startswith("-"):
            command = ""
        elif names_a_profile(command) or command in ("COMMAND", "NAME"):
            command = "report"

        assert command in flags, line
        given = {word for word in words if FLAG.fullmatch(word)}
        assert given <= flags[command], line


@every_page
def test_each_flag_in_the_text_exists(flags, page):
    benchmarks = "".join(source.read_text() for source in ROOT.glob("bench/**/*.py"))
    known = TENSORBOARD_FLAGS.union(FLAG.findall(benchmarks), *flags.values())
    spans = [span for span in spans_of(page) if span.startswith("--") or span.split()[0] in flags]

    assert {flag for span in spans for flag in FLAG.findall(span)} - known == set()


@every_page
def test_each_make_target_and_benchmark_exists(page):
    makefile = (ROOT / "Makefile").read_text()
    for included in re.findall(r"^include (\S+)", makefile, re.MULTILINE):
        makefile += (ROOT / included).read_text()
    targets = set(re.findall(r"^([\w-]+):", makefile, re.MULTILINE))

    for line, _ in samples_of(page):
        if target := re.match(r"make ([a-z-]+)(?:\s|$)", line):
            assert target[1] in targets, line
        if module := re.search(r"python3? -m bench\.([a-z_]+)", line):
            path = ROOT / "bench" / module[1]
            assert path.is_dir() or path.with_suffix(".py").is_file(), line


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    """Each relative link's file and anchor."""
    links = re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose_of(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


@every_page
def test_each_link_resolves(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links_of(PAGES[0])}
    assert [page for page in PAGES[1:] if page.resolve() not in listed] == []
