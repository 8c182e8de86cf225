"""The two ways to install from source, each from a fresh clone of the last commit."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent.parent


def test_pip_installs_from_git(new_installation):
    installation = new_installation()
    installation.pip_install(f"git+file://{ROOT}")

    installation.check_report()
    installation.check_page()
    installation.check_python_api()


def test_make_installs_what_outlives_the_checkout(new_installation, tmp_path):
    installation = new_installation()
    clone = tmp_path / "clone"
    subprocess.run(["git", "clone", "-q", ROOT, clone], check=True)
    subprocess.run(["make", "install", f"PREFIX={installation.prefix}"], cwd=clone, check=True)
    subprocess.run(["rm", "-r", "-f", clone], check=True)

    installation.check_report()
    installation.check_page()
    assert (installation.prefix / "share/bash-completion/completions/opscope").is_file()
