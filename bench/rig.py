"""What every comparison needs: the program, checked inputs, and the floors."""

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.inputs import Input, prepare
from bench.measure import BenchmarkError, Cost, measure, measure_in_turn, output_of
from bench.truth import Truth
from bench.verify import verify

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Ready:
    name: str
    folder: Path
    truth: Truth

    @property
    def files(self) -> list[str]:
        return sorted(str(path) for path in self.folder.rglob("*") if path.is_file())

    def __str__(self) -> str:
        size = sum(Path(file).stat().st_size for file in self.files)
        return f"{self.name} ({self.truth.events / 1e6:.1f} M events, {size / 1e6:,.0f} MB)"


@dataclass(frozen=True)
class Rig:
    opscope: Path
    data: Path
    runs: int
    with_peers: bool

    def ready(self, source: Input) -> Ready:
        folder, truth = prepare(source, self.data)
        # This also brings the files into the page cache, for opscope and its peers alike.
        verify(self.opscope, folder, truth)
        return Ready(source.name, folder, truth)

    def report(self, path: Path) -> list[str]:
        return [str(self.opscope), "report", str(path)]

    def in_turn(self, *commands: Sequence[str]) -> list[Cost]:
        return measure_in_turn(commands, self.runs)

    def peer(self, script: str, *arguments: object) -> Cost:
        return measure([sys.executable, str(HERE / "peers" / script), *map(str, arguments)])

    def built_floor(self, name: str) -> Path:
        program = self.data / f"{name}-floor"
        code = HERE / "floors" / f"{name}.cc"
        if not program.exists() or program.stat().st_mtime < code.stat().st_mtime:
            self.data.mkdir(parents=True, exist_ok=True)
            flags = ["-std=c++20", "-O2", "-march=native", "-lsimdjson", "-lsqlite3"]
            subprocess.run(["c++", str(code), "-o", str(program), *flags], check=True)
        return program

    def floor(self, name: str, source: Ready) -> list[str]:
        """The command that runs it on `source`, once it has been seen to find every event."""
        command = [str(self.built_floor(name)), *source.files]
        events = json.loads(output_of(command))["events"]
        if events != source.truth.events:
            raise BenchmarkError(f"the floor finds {events:,} events in {source}")
        return command
