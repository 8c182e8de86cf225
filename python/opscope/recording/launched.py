"""A process under `opscope record`: settings come in by the environment, news goes out by a file.

Each line of that journal is a process id, an event and the event's fields, with tabs between.
src/app/record/journal.cc reads it.
"""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path

from .hooks import install_hooks
from .recorder import Recorder
from .settings import Listener, Settings

# An installed opscope.record() looks for this, to ask it to make way.
recorder: Recorder | None = None


class Journal(Listener):
    def __init__(self, path: str) -> None:
        self._path = path

    def write(self, *fields: str) -> None:
        line = "\t".join(" ".join(field.split()) for field in (str(os.getpid()), *fields))
        # A daemon may outlive `opscope record`, and with it the journal.
        with contextlib.suppress(OSError):
            descriptor = os.open(self._path, os.O_WRONLY | os.O_APPEND)
            try:
                os.write(descriptor, line.encode(errors="replace") + b"\n")
            finally:
                os.close(descriptor)

    def started(self) -> None:
        self.write("started")

    def stopped(self) -> None:
        self.write("stopped")

    def saved(self, path: Path, summary: str, found_steps: bool) -> None:
        self.write("saved" if found_steps else "saved-without-steps", path.name, summary)

    def completed(self) -> None:
        self.write("completed")

    def remarked(self, message: str) -> None:
        self.write("remarked", message)


def start() -> None:
    global recorder
    if "OPSCOPE_RECORD" not in os.environ:
        return
    given = json.loads(os.environ["OPSCOPE_RECORD"])
    journal_path = given.pop("journal")
    trial = given.pop("trial", None)
    settings = Settings(folder=Path(given.pop("folder")), **given)
    journal = Journal(journal_path)
    journal.write("loaded")
    if trial is None:
        recorder = Recorder(settings, journal)
        patcher = install_hooks(recorder)
    else:
        from .trial import start_trial

        recorder = start_trial(settings, journal, trial)
        patcher = install_hooks(recorder)
        recorder.install(patcher)
    for package in ("tensorflow", "jax", "torch"):
        patcher.after_import(package, lambda module: journal.write("imported", module.__name__))
