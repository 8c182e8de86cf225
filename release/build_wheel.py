"""Packs the build that the tests ran into the release wheel, in dist/.

That build comes from dependencies.txt, whose libraries are made for glibc 2.28. The wheel carries
them all, libstdc++ too. They meet no other program's, as opscope is never loaded into Python.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "checked"
PINNED = ROOT / "build" / "dependencies"
PLATFORM = f"manylinux_2_28_{platform.machine()}"

# Compiled into our programs. Shared libraries are found by looking at those.
COMPILED_IN = ("cli11", "libarchive", "libboost-headers", "rapidjson", "tsl_robin_map")
PROTOZERO_LICENSE = Path("/usr/share/doc/libprotozero-dev/copyright")


def run(*words: str | Path, env: dict[str, str] | None = None) -> str:
    return subprocess.check_output(words, text=True, env={**os.environ, **(env or {})})


def unpack_python_package(work: Path) -> Path:
    pip = (sys.executable, "-m", "pip", "wheel", "-q", "--no-build-isolation", "--no-deps")
    settings = ("--config-settings=wheel.cmake=false", "--config-settings=wheel.platlib=true")
    run(*pip, *settings, "--wheel-dir", work, ROOT)
    run(sys.executable, "-m", "wheel", "unpack", "--dest", work / "tree", *work.glob("*.whl"))
    return next((work / "tree").iterdir())


def bundle_libraries(prefix: Path) -> list[str]:
    """Copies the pinned libraries that the programs load into lib/, and returns their names."""
    folder = prefix / "lib"
    folder.mkdir()
    patchelf = PINNED / "bin" / "patchelf"
    for program in [*prefix.glob("bin/*"), *prefix.glob("libexec/opscope/*")]:
        loaded = run("ldd", program, env={"LD_LIBRARY_PATH": str(PINNED / "lib")})
        names = re.findall(rf"(\S+) => {re.escape(str(PINNED))}/", loaded)
        for name in names:
            shutil.copy(PINNED / "lib" / name, folder)
        run(patchelf, "--remove-rpath", program)
        if names:
            # Unlike a RUNPATH, an RPATH comes before the user's LD_LIBRARY_PATH.
            place = f"$ORIGIN/{os.path.relpath(folder, program.parent)}"
            run(patchelf, "--force-rpath", "--set-rpath", place, program)
    run("strip", "--strip-unneeded", *folder.iterdir())
    return [path.name for path in folder.iterdir()]


def add_licenses(prefix: Path, libraries: list[str]) -> None:
    licenses = prefix / "share" / "doc" / "opscope" / "licenses"
    (licenses / "protozero").mkdir(parents=True)
    shutil.copy(PROTOZERO_LICENSE, licenses / "protozero")
    pins = (ROOT / "dependencies.txt").read_text().splitlines()
    for path in PINNED.glob("conda-meta/*.json"):
        record = json.loads(path.read_text())
        name, version = record["name"], record["version"]
        if name not in COMPILED_IN and not any(f"lib/{f}" in record["files"] for f in libraries):
            continue
        if f"{name}={version}" not in pins:
            sys.exit(f"{name} {version} would be in the wheel, and dependencies.txt lacks it.")
        texts = Path(record["extracted_package_dir"], "info", "licenses")
        installed = [file for file in record["files"] if file.startswith("share/licenses/")]
        if not texts.is_dir() and installed:
            texts = (PINNED / installed[0]).parent
        if record["license"] != "blessing":  # SQLite is in the public domain.
            shutil.copytree(texts, licenses / f"{name}-{version}")


def pack(content: Path, work: Path, dist: Path) -> None:
    wheel = (sys.executable, "-m", "wheel")
    (work / "packed").mkdir()
    run(*wheel, "pack", "--dest-dir", work / "packed", content)
    run(*wheel, "tags", "--remove", "--platform-tag", PLATFORM, *work.glob("packed/*"))
    for old in dist.glob("opscope-*.whl"):
        old.unlink()
    shutil.copytree(work / "packed", dist, dirs_exist_ok=True)


def main() -> None:
    if not PINNED.is_dir():
        sys.exit(
            "The release wheel needs micromamba, from https://mamba.readthedocs.io.\n"
            "For a wheel that serves only this machine, run: pip wheel ."
        )
    with tempfile.TemporaryDirectory() as work:
        content = unpack_python_package(Path(work))
        prefix = content / "opscope"
        run("cmake", "--install", BUILD, "--component=Unspecified", "--strip", "--prefix", prefix)
        add_licenses(prefix, bundle_libraries(prefix))
        pack(content, Path(work), ROOT / "dist")


if __name__ == "__main__":
    main()
