import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_a_build_names_all_that_it_lacks_and_one_command(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ["fmt", "simdjson"]]
    done = subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path, *hidden], capture_output=True, text=True
    )

    assert done.returncode != 0
    assert "cannot be built without: fmt, simdjson." in done.stderr
    (command,) = [line for line in done.stderr.splitlines() if "sudo apt-get install" in line]
    assert {"libfmt-dev", "libsimdjson-dev"} <= set(command.split())
