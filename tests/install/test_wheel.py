"""The release wheel in dist/, on the oldest Python that it serves. `make wheel` builds it."""

import re
import socket
import subprocess
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
# What every Linux system has, of those that manylinux lets a wheel count on.
SYSTEM_LIBRARIES = r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s))\.so\.\d"


@pytest.fixture(scope="module")
def wheel():
    (built,) = (ROOT / "dist").glob("opscope-*.whl")
    return built


def from_conda_forge(folder, *packages):
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", "-qy", "-p", folder, *channel, *packages], check=True)
    return folder


@pytest.fixture(scope="module")
def installed(wheel, new_installation):
    installation = new_installation()
    old = from_conda_forge(installation.folder / "python3.8", "python=3.8")
    installation.pip_install("--no-index", wheel, python=old / "bin" / "python")
    return installation


def binaries_of(installed):
    files = (path for path in installed.prefix.glob("lib/*/site-packages/opscope*/**/*"))
    return [path for path in files if path.is_file() and path.read_bytes()[:4] == b"\x7fELF"]


def test_it_reports(installed):
    installed.check_report()


def test_it_serves_the_page(installed):
    installed.check_page()


def test_it_has_the_python_api(installed):
    installed.check_python_api()


def test_the_command_and_the_package_have_the_wheels_version(installed, wheel):
    version = wheel.name.split("-")[1]
    assert installed.run("opscope", "--version") == f"opscope {version}\n"
    assert installed.run("python", "-c", "import opscope; print(opscope.__version__)").split() == [
        version
    ]


def test_capture_has_its_helper(installed):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        target = f"127.0.0.1:{unused.getsockname()[1]}"
        said = installed.run("opscope", "capture", target, "-o", "captured", status=2)
    assert "start_server" in said or "server.start" in said


def test_tune_runs_on_the_systems_onednn(installed):
    shape = ["--size", "8", "--channels", "2", "--filters", "2", "--kernel", "3"]
    said = installed.run("opscope", "tune", "--backend", "onednn", *shape, "--table", "winners")
    assert "1x8x8x2 * 3x3x2x2" in said


def test_the_tracer_records_an_nvtx_program(installed):
    build = ["cmake", "--build", ROOT / "build/checked", "--target", "nvtx_program"]
    subprocess.run(build, check=True)
    program = ROOT / "build/checked" / "tracer_programs" / "nvtx_program"
    installed.run("opscope", "record", "-o", "traced", "--cuda", "--", program, "serve")
    assert "engine/layer" in installed.run("opscope", "ops", "traced")


def test_no_part_needs_a_newer_glibc_than_its_name_says(wheel, installed):
    symbols = installed.run("readelf", "--version-info", *binaries_of(installed))

    assert re.fullmatch(r"opscope-[\d.]+-py3-none-manylinux_2_28_\w+\.whl", wheel.name)
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", symbols)) <= 28


def test_it_runs_on_the_c_library_of_2018_beside_an_old_cpp_library(installed, tmp_path):
    old = from_conda_forge(
        tmp_path / "old", "--no-deps", "sysroot_linux-64=2.28", "libstdcxx-ng=7.5", "libgcc-ng=7.5"
    )
    (glibc,) = old.glob("*/sysroot/lib64")
    loader = [glibc / "ld-linux-x86-64.so.2", "--inhibit-cache", "--library-path"]
    loader.append(f"{glibc}:{old}/lib")
    (program,) = installed.prefix.glob("lib/*/site-packages/opscope/bin/opscope")

    assert f"{glibc}/libc.so" in installed.run(*loader, "--list", program)
    assert "1. The model waits" in installed.run(*loader, program, "logs")


def test_it_requires_no_package(wheel):
    with zipfile.ZipFile(wheel) as archive:
        name = next(name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        lines = archive.read(name).decode().splitlines()
    requirements = [line for line in lines if line.startswith("Requires-Dist:")]

    assert requirements
    assert all("extra ==" in line for line in requirements)


def test_it_loads_only_its_own_libraries_and_the_basic_ones(installed):
    binaries = binaries_of(installed)
    helpers = {"opscope-grpc", "opscope-onednn", "opscope-cudnn", "libopscope-tracer.so"}
    assert {"opscope", *helpers} <= {path.name for path in binaries}
    for binary in binaries:
        searched = re.findall(r"R(?:UN)?PATH.*\[(.*)\]", installed.run("readelf", "-d", binary))
        assert all(place.startswith("$ORIGIN") for path in searched for place in path.split(":"))
        for name, path in re.findall(r"(\S+) => (\S+)", installed.run("ldd", binary)):
            is_own = Path(path).resolve().is_relative_to(installed.prefix)
            is_basic = re.fullmatch(SYSTEM_LIBRARIES, name) and re.match(r"/(usr/)?lib", path)
            assert is_own or is_basic, f"{binary.name} loads {name} from {path}"


def test_the_licences_of_what_it_bundles_ship_with_it(installed):
    (folder,) = installed.prefix.glob("lib/*/site-packages/opscope/share/doc/opscope/licenses")
    covered = " ".join(package.name for package in folder.iterdir() if any(package.iterdir()))

    for library in ["archive", "boost", "grpc", "isa-l", "openssl", "protobuf", "zstd"]:
        assert library in covered
