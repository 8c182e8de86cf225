"""Runs each fuzz target for some minutes of CPU time, and prints a table. See docs/fuzzing.md."""

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from seeds import graphs, machines, profiles, texts

SOURCES = Path(__file__).resolve().parents[2] / "src"
AFTER_READING = ("import/names", "derive", "simulate", "features")
# With the sanitizers, a few kilobytes take milliseconds and a few megabytes.
LIMITS = ("-timeout=25", "-rss_limit_mb=2048", "-malloc_limit_mb=512")


@dataclass(frozen=True)
class Target:
    parser: tuple[str, ...]  # Under src/. Coverage is of these, and their texts are the dictionary.
    seeds: Callable[[], Iterable[bytes]] = tuple
    longest: int = 4096
    more_words: tuple[str, ...] = ()


TARGETS = {
    "xspace": Target(
        ("import/xspace", "import/memory/xspace_allocations.cc"),
        profiles.xspace,
        8192,
        AFTER_READING,
    ),
    "hlo": Target(
        tuple(f"import/names/{name}.cc" for name in ("hlo", "hlo_costs", "hlo_buffers")),
        profiles.hlo,
        32768,
    ),
    "trace_json": Target(
        ("import/trace_json", "import/python_program.cc", "import/memory/sightings.cc"),
        profiles.trace_json,
        8192,
        AFTER_READING,
    ),
    "nsight": Target(("import/nsight",), profiles.nsight, 16384, AFTER_READING),
    "step_stats": Target(("import/step_stats",), profiles.step_stats, 4096, AFTER_READING),
    "printed_step_stats": Target(
        ("import/step_stats/printed.cc",), profiles.printed_step_stats, 4096, ("import/step_stats",)
    ),
    "graph": Target(("graph", "import/graphs", "tune/graph_layers.cc"), graphs.graph),
    "snapshot": Target(
        ("import/memory/pickle.cc", "import/memory/snapshot.cc"),
        profiles.snapshot,
        more_words=("import/names/allocation_stacks.cc",),
    ),
    "logs": Target(
        ("import/memory/log.cc", "import/memory/bfc_dump.cc", "app/doctor/job_log.cc"),
        profiles.logs,
        more_words=("import/memory", "app/doctor/log_rules.cc"),
    ),
    "sizes": Target(("import/sizes",), texts.sizes, 1024),
    "containers": Target(
        ("import/format.cc", "import/runs/grouping.cc", "base/io/decode.cc", "base/io/archive.cc"),
        profiles.containers,
        8192,
    ),
    "options": Target(
        (
            "derive/selection/request.cc",
            "tune/flag_layers.cc",
            "graph/gpus.cc",
            "app/server/http.cc",
        ),
        texts.options,
        512,
        ("features/shapes/padding.cc", "app/server/access.cc"),
    ),
    "replies_and_libraries": Target(
        ("app/doctor/shared_object.cc", "app/record/profiler_service.cc"),
        profiles.replies_and_libraries,
    ),
    "machine": Target(
        ("app/doctor/tree.cc", "app/doctor/python_environment.cc", "app/doctor/cupti_copies.cc"),
        machines.machine,
        1024,
        ("app/doctor/survey.cc", "app/doctor/cuda_releases.cc", "app/doctor/viewer_rules.cc"),
    ),
}


def files_under(places: Iterable[str]) -> list[Path]:
    paths = [SOURCES / place for place in places]
    return sorted(
        file
        for path in paths
        for file in (path.rglob("*") if path.is_dir() else [path])
        if file.suffix in (".cc", ".h")
    )


def dictionary(target: Target) -> list[str]:
    """What the code compares its input with, so that the list never falls behind."""
    words = {"\x1b[2J", "<script>", "=1", "\u00e9", "\\u0000", "\\ud800"}
    for file in files_under(target.parser + target.more_words):
        code = re.sub(r"(?m)^#include.*", "", file.read_text())
        # Of the later stages, only the tests of a name: the rest is what they print.
        if (
            file.relative_to(SOURCES).parts[0] in ("derive", "simulate", "features")
            and target.longest > 512
        ):
            code = "".join(re.findall(r"(?:==|!=|_with|_any|contains|RE2|Regex)[^;]*", code))
        for text in re.findall(r'"((?:[^"\\\n]|\\.)*)"', code):
            if "{}" not in text:
                words.update([text, *text.split("|"), *re.findall(r"\b[A-Z_]\w+", text)])
    return sorted(word for word in words if 0 < len(word) <= 48)


def prepare(name: str, fuzzer: Path, folder: Path) -> tuple[list[str], dict[str, str]]:
    """Writes the seeds and the dictionary, and gives the command and its environment."""
    target = TARGETS[name]
    corpus, work = folder / name, folder / f"{name}.work"
    for path in (corpus, work / "seeds", work / "findings"):
        path.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (work / "seeds" / str(number)).write_bytes(seed)
    words = dictionary(target)
    (work / "words").write_text("\n".join(words), encoding="utf-8")
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)
    (work / "dictionary").write_text("".join(f'"{word}"\n' for word in escaped))
    command = [str(fuzzer), *LIMITS, f"-max_len={target.longest}", f"-dict={work}/dictionary"]
    command += [f"-artifact_prefix={work}/findings/", str(corpus), f"{work}/seeds"]
    # Debian's runtime looks only for the symbolizer of its own version, though any will do.
    symbolizer = shutil.which("llvm-symbolizer")
    return command, os.environ | ({"ASAN_SYMBOLIZER_PATH": symbolizer} if symbolizer else {}) | {
        "OPSCOPE_FUZZ_TARGET": name,
        "OPSCOPE_FUZZ_WORDS": str(work / "words"),
    }


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run_for(seconds: float, process: subprocess.Popen) -> float:
    """libFuzzer's own limit is on the wall clock, which says little on a busy machine."""
    used = 0.0
    while process.poll() is None:
        used = cpu_seconds(process.pid)
        if used >= seconds:
            process.send_signal(signal.SIGUSR1)
            process.wait()
        try:
            process.wait(0.5)
        except subprocess.TimeoutExpired:
            continue
    return used


def covered_share(log: str, target: Target) -> str:
    """Of the edges in the parser's own functions."""
    own = {file.relative_to(SOURCES).as_posix() for file in files_under(target.parser)}
    covered = edges = 0
    for hit, total, path in re.findall(r"COVERED_FUNC: .*edges: (\d+)/(\d+) .* (\S+):\d+", log):
        if re.sub(r".*/(src|include/\w+)/", "", path) in own:
            covered, edges = covered + int(hit), edges + int(total)
    return f"{covered / edges:.0%}" if edges else "?"


def fuzz(name: str, arguments: argparse.Namespace) -> tuple[bool, str]:
    command, environment = prepare(name, arguments.fuzzer.resolve(), arguments.folder.resolve())
    log_path = arguments.folder / f"{name}.work" / "log"
    flags = ["-print_final_stats=1", "-print_funcs=0", f"-print_coverage={arguments.coverage:d}"]
    with log_path.open("wb") as output:
        process = subprocess.Popen(command + flags, env=environment, stdout=output, stderr=output)
        minutes = run_for(arguments.minutes * 60, process) / 60
    log = log_path.read_text(errors="replace")
    executions = int(["0", *re.findall(r"number_of_executed_units: (\d+)", log)][-1])
    edges = int(["0", *re.findall(r" cov: (\d+)", log)][-1])
    is_clean = process.returncode == 0
    outcome = "none" if is_clean else f"see {log_path}"
    share = covered_share(log, TARGETS[name])
    return (
        is_clean,
        f"| `{name}` | {minutes:.1f} | {executions:,} | {edges:,} | {share} | {outcome} |",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzer", type=Path)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--folder", type=Path, default=Path("build/fuzz/corpus"))
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--no-coverage", dest="coverage", action="store_false")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}; there are {', '.join(TARGETS)}")

    print("| target | CPU minutes | executions | edges | of its parser's | findings |")
    print("|---|--:|--:|--:|--:|---|", flush=True)
    all_clean = True
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for is_clean, row in pool.map(lambda n: fuzz(n, arguments), arguments.targets or TARGETS):
            print(row, flush=True)
            all_clean = all_clean and is_clean
    return 0 if all_clean else 1


if __name__ == "__main__":
    sys.exit(main())
