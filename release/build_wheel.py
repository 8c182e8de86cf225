"""Builds the release wheel into dist/, with conda-forge's compiler and libraries.

Those are made for old systems, so the wheel runs on any Linux with glibc 2.28 or later.
"""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PLATFORM = f"manylinux_2_28_{platform.machine()}"

# Compiled or linked into our programs. Shared libraries are found by looking at the wheel.
COMPILED_IN = (
    "cli11",
    "fmt",
    "libarchive",
    "libboost-headers",
    "libstdcxx",
    "rapidjson",
    "tsl_robin_map",
)
# conda-forge lacks it. It is only headers, so the system's copy will do.
PROTOZERO = Path("/usr/include/protozero")
PROTOZERO_LICENSE = Path("/usr/share/doc/libprotozero-dev/copyright")


class Environment:
    """A folder of conda-forge's packages, made from one of the lists beside this file."""

    def __init__(self, work: Path, name: str) -> None:
        self.folder = work / name
        wanted = ROOT / "release" / f"{name}.txt"
        made_from = self.folder / "made-from.txt"
        if not made_from.is_file() or made_from.read_text() != wanted.read_text():
            shutil.rmtree(self.folder, ignore_errors=True)
            # Packages keep their files' old times, so nothing would be compiled again.
            shutil.rmtree(work / "build", ignore_errors=True)
            channel = ["--override-channels", "--channel", "conda-forge"]
            run("micromamba", "create", "-qy", "--prefix", self.folder, *channel, "--file", wanted)
            shutil.copy(wanted, made_from)
        records = (json.loads(path.read_text()) for path in self.folder.glob("conda-meta/*.json"))
        self.packages = {record["name"]: record for record in records}

    def owner_of(self, library: str) -> str | None:
        owners = (name for name, p in self.packages.items() if f"lib/{library}" in p["files"])
        return next(owners, None)

    def copy_license(self, package: str, into: Path) -> None:
        record = self.packages[package]
        target = into / f"{package}-{record['version']}"
        texts = Path(record["extracted_package_dir"], "info", "licenses")
        installed = [name for name in record["files"] if name.startswith("share/licenses/")]
        if texts.is_dir():
            shutil.copytree(texts, target, dirs_exist_ok=True)
        elif installed:
            shutil.copytree((self.folder / installed[0]).parent, target, dirs_exist_ok=True)
        elif record["license"] != "blessing":  # SQLite is in the public domain.
            sys.exit(f"{package} comes without its licence's text, so it cannot be bundled.")


def run(*words: str | Path, env: dict[str, str] | None = None) -> None:
    subprocess.run(words, check=True, env={**os.environ, **(env or {})})


def compile_wheel(work: Path, libraries: Environment, grpc: Environment) -> Path:
    headers = work / "include"
    headers.mkdir(exist_ok=True)
    if not (headers / "protozero").exists():
        (headers / "protozero").symlink_to(PROTOZERO)
    # Old systems have an old libstdc++. Ours stays hidden from the libraries, which use theirs.
    linking = "-static-libstdc++ -Wl,--exclude-libs,libstdc++.a -Wl,--as-needed"
    compiler = libraries.folder / "bin" / f"{platform.machine()}-conda-linux-gnu-g++"
    settings = {
        "CMAKE_CXX_COMPILER": compiler,
        "CMAKE_EXE_LINKER_FLAGS": linking,
        "CMAKE_INCLUDE_PATH": headers,
        "CMAKE_PREFIX_PATH": libraries.folder,
        "OPSCOPE_ARCHIVE_CRYPTO": "crypto",
        "OPSCOPE_GRPC_PREFIX": grpc.folder,
        "OPSCOPE_NVIDIA": "ON",
    }
    shutil.rmtree(work / "plain", ignore_errors=True)
    run(
        *(sys.executable, "-m", "pip", "wheel", "-q", "--no-build-isolation", "--no-deps", ROOT),
        *("--wheel-dir", work / "plain", f"--config-settings=build-dir={work / 'build'}"),
        *(f"--config-settings=cmake.define.{name}={value}" for name, value in settings.items()),
        env={"PKG_CONFIG_LIBDIR": str(libraries.folder / "lib" / "pkgconfig")},
    )
    return next((work / "plain").glob("*.whl"))


def repair(wheel: Path, work: Path, libraries: Environment) -> Path:
    """Copies the shared libraries in. Fails if anything needs a newer system."""
    shutil.rmtree(work / "repaired", ignore_errors=True)
    run(
        *(sys.executable, "-m", "auditwheel", "repair", "--plat", PLATFORM, "--only-plat"),
        *("--wheel-dir", work / "repaired", wheel),
        env={"PATH": f"{libraries.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"},
    )
    return next((work / "repaired").glob("*.whl"))


def bundled_libraries(content: Path) -> list[str]:
    """Under the names that they had before auditwheel added a hash."""
    paths = content.glob("opscope.libs/*")
    return [re.sub(r"-[0-9a-f]{8}(?=\.so)", "", path.name) for path in paths]


def unpack(wheel: Path, work: Path) -> Path:
    shutil.rmtree(work / "unpacked", ignore_errors=True)
    run(sys.executable, "-m", "wheel", "unpack", "--dest", work / "unpacked", wheel)
    return next((work / "unpacked").iterdir())


def forget_build_paths(content: Path, libraries: Environment) -> None:
    """The compiler adds its folder to each search path, and auditwheel replaces only some."""
    patchelf = libraries.folder / "bin" / "patchelf"
    for helper in content.glob("opscope/libexec/opscope/*"):
        if b"$ORIGIN" not in subprocess.check_output([patchelf, "--print-rpath", helper]):
            run(patchelf, "--remove-rpath", helper)


def add_licenses(content: Path, environments: list[Environment]) -> None:
    licenses = content / "opscope" / "share" / "doc" / "opscope" / "licenses"
    for package in COMPILED_IN:
        environments[0].copy_license(package, licenses)
    (licenses / "protozero").mkdir()
    shutil.copy(PROTOZERO_LICENSE, licenses / "protozero")
    for library in bundled_libraries(content):
        owners = [(each, owner) for each in environments if (owner := each.owner_of(library))]
        if not owners:
            sys.exit(f"{library} is in the wheel, and did not come from conda-forge.")
        for environment, owner in owners:
            environment.copy_license(owner, licenses)


def pack(content: Path, dist: Path) -> None:
    for old in dist.glob("opscope-*.whl"):
        old.unlink()
    dist.mkdir(exist_ok=True)
    run(sys.executable, "-m", "wheel", "pack", "--dest-dir", dist, content)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "wheel")
    parser.add_argument("--dist", type=Path, default=ROOT / "dist")
    options = parser.parse_args()
    if shutil.which("micromamba") is None:
        sys.exit(
            "The release wheel needs micromamba, from https://mamba.readthedocs.io.\n"
            "For a wheel that serves only this machine, run: pip wheel ."
        )
    work = options.work.resolve()
    libraries, grpc = Environment(work, "libraries"), Environment(work, "grpc")
    repaired = repair(compile_wheel(work, libraries, grpc), work, libraries)
    content = unpack(repaired, work)
    forget_build_paths(content, libraries)
    add_licenses(content, [libraries, grpc])
    pack(content, options.dist)


if __name__ == "__main__":
    main()
