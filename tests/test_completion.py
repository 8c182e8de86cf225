"""Tab completion, in the real shells."""

import os
import pty
import select
import time

import pytest

SET_UP = {
    "bash": (["--norc"], 'eval "$(opscope completion bash)"'),
    "zsh": (["-f"], 'autoload compinit; compinit -uD; eval "$(opscope completion zsh)"'),
    "fish": (["--no-config"], "opscope completion fish | source"),
}
# What is typed, and the arguments that the program then gets.
TYPED = {
    "ker\t": "kernels",
    "ops --form\t": "ops --format",
    "ops --by sco\t": "ops --by scope",
    "ops --by=sco\t": "ops --by=scope",
    "ops --top 3 my\t": "ops --top 3 my trace.json",
    "my\t": "my trace.json",
    "report --html=my\t": "report --html=my trace.json",
    "completion z\t": "completion zsh",
}


def read_until(terminal, is_done):
    deadline, screen = time.monotonic() + 60, b""
    while not is_done():
        assert time.monotonic() < deadline, screen
        if select.select([terminal], [], [], 0.02)[0]:
            screen += os.read(terminal, 1 << 16)


@pytest.mark.parametrize("shell", SET_UP)
def test_tab_completes_commands_flags_choices_and_files(opscope, shell, tmp_path):
    folder, tools, heard = tmp_path / "work", tmp_path / "bin", tmp_path / "heard"
    folder.mkdir()
    tools.mkdir()
    (folder / "my trace.json").touch()
    (tools / "opscope").write_text(
        "#!/bin/sh\n"
        f'if [ "$1" = complete ] || [ ! -e {heard} ]; then exec {opscope.path} "$@"; fi\n'
        f'echo "$*" >> {heard}\n'
    )
    (tools / "opscope").chmod(0o755)
    flags, set_up = SET_UP[shell]
    path = f"{tools}:{os.environ['PATH']}"

    child, terminal = pty.fork()
    if child == 0:
        os.chdir(folder)
        os.execvpe(shell, [shell, *flags], {"PATH": path, "HOME": str(tmp_path), "TERM": "xterm"})
    try:
        os.write(terminal, f"{set_up}; touch {heard}\n".encode())
        read_until(terminal, heard.exists)
        for count, keys in enumerate(TYPED, 1):
            os.write(terminal, f"opscope {keys}\n".encode())
            read_until(terminal, lambda count=count: heard.read_text().count("\n") == count)
    finally:
        os.kill(child, 9)
        os.waitpid(child, 0)
        os.close(terminal)

    assert heard.read_text().splitlines() == list(TYPED.values())
