"""Times opscope serve's timeline beside XProf's trace viewer, and prints a Markdown table.

Exits with 1 if a target is missed, and with 2 if a program fails or gives a wrong answer.
"""

import argparse
import gzip
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from bench.cases import CPU_XSPACE
from bench.inputs import Input, prepare
from bench.measure import BenchmarkError, failure
from bench.tensorflow_mlp import record_mlp

TENTH = Input("cpu-xspace-tenth", partial(record_mlp, 560_000))
# A stage of 1,600 pixels, with the margins that the page adds.
PIXELS = 2400
# Each zoom shows this share of the run. The peer, being slow, is timed only about the middle.
ZOOM_SHARES = (0.1, 0.01, 0.001)
STEP_COUNTS = (100, 10, 1)
# Each of our times is the median over windows all along the run.
PLACES = [i / 20 for i in range(21)]

Window = tuple[float, float]


class Client:
    """Asks what the page asks."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.connection = HTTPConnection("127.0.0.1", port)
        self.layout = json.loads(self.get("layout"))
        self.whole: Window = (self.layout["start_us"], self.layout["end_us"])
        self.length_us = self.whole[1] - self.whole[0]

    def get(self, route: str, **query: object) -> bytes:
        target = f"/internal/timeline/{route}?{urlencode(query)}"
        self.connection.request("GET", target, headers={"Accept-Encoding": "gzip"})
        response = self.connection.getresponse()
        body = response.read()
        if response.status != 200:
            raise BenchmarkError(f"{target} gave {response.status}: {body!r}")
        return gzip.decompress(body) if response.getheader("Content-Encoding") else body

    def picture(self, window: Window) -> bytes:
        """Of every line of every track, which is more than a screen shows."""
        levels = f"0-{sum(row['levels'] for row in self.layout['rows']) - 1}"
        return self.get(
            "window", start_us=window[0], end_us=window[1], pixels=PIXELS, levels=levels
        )

    def window(self, length_us: float, place: float) -> Window:
        """`place` goes from 0 at the start of the run to 1 at its end."""
        start = self.whole[0] + (self.length_us - length_us) * place
        return start, start + length_us

    def of_length(self, length_us: float) -> list[Window]:
        return [self.window(length_us, place) for place in PLACES]

    def of_steps(self, count: int) -> list[Window]:
        steps = self.layout["hosts"][0]["steps"]
        firsts = [round((len(steps) - count) * place) for place in PLACES]
        return [(steps[first][1], steps[first + count - 1][2]) for first in firsts]

    def median_s(self, windows: list[Window]) -> float:
        times = []
        for window in windows:
            start_s = time.perf_counter()
            self.picture(window)
            times.append(time.perf_counter() - start_s)
        return statistics.median(times)


@contextmanager
def serving(opscope: Path, folder: Path) -> Iterator[Client]:
    command = [str(opscope), "serve", str(folder), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r":(\d+)/", server.stdout.readline() if server.stdout else "")
            if not address:
                raise BenchmarkError("opscope serve did not start.")
            yield Client(int(address[1]))
        finally:
            server.terminate()


def first_picture_s(opscope: Path, folder: Path, events: int) -> float:
    """From the start of the process. Checks that the picture holds every event."""
    start_s = time.perf_counter()
    with serving(opscope, folder) as client:
        answer = client.picture(client.whole)
        wall_s = time.perf_counter() - start_s
    drawn = sum(sum(level["slices"][3::6]) for level in json.loads(answer)["levels"])
    if drawn != events:
        raise BenchmarkError(f"the first picture holds {drawn:,} events instead of {events:,}")
    return wall_s


def json_from(command: Sequence[str]) -> Any:
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode != 0:
        raise failure(command, done.returncode, done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


@dataclass(frozen=True)
class Line:
    what: str
    ours: str
    other: str = ""
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        verdict = f"{self.target}: {'met' if self.met else '**missed**'}" if self.target else ""
        return f"| {self.what} | {self.ours} | {self.other} | {verdict} |"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms"


def against_peer(what: str, ours_s: float, peer_s: float, speedup: int) -> Line:
    other = f"xprof {version('xprof')}: {milliseconds(peer_s)}, {peer_s / ours_s:.0f}x"
    return Line(what, milliseconds(ours_s), other, f"≥ {speedup}x", ours_s * speedup <= peer_s)


def against_tenth(what: str, large_s: float, small_s: float) -> Line:
    other = f"with a tenth of the events: {milliseconds(small_s)}, {large_s / small_s:.1f}x"
    return Line(what, milliseconds(large_s), other, "≤ 2x", large_s <= 2 * small_s)


def in_browser(client: Client) -> Iterator[Line]:
    script = Path(__file__).parent.parent / "web" / "bench.mjs"
    found = json_from(["node", str(script), f"http://127.0.0.1:{client.port}/"])
    yield Line("Chromium: opening the timeline of a loaded run", milliseconds(found["open_s"]))
    median, slow = (milliseconds(found[key]) for key in ("median_frame_s", "p95_frame_s"))
    yield Line("Chromium: a frame while dragging", f"{median}; 95th percentile {slow}")
    yield Line("Chromium: the page's CPU time in such a frame", milliseconds(found["work_s"]))


def measure_all(opscope: Path, data: Path) -> Iterator[Line]:
    folder, truth = prepare(CPU_XSPACE, data)
    small_folder, _ = prepare(TENTH, data)
    first_s = statistics.median(first_picture_s(opscope, folder, truth.events) for _ in range(3))
    with serving(opscope, folder) as large, serving(opscope, small_folder) as small:
        zooms = [large.window(large.length_us * share, 0.5) for share in ZOOM_SHARES]
        zooms_s = [large.median_s(large.of_length(large.length_us * s)) for s in ZOOM_SHARES]
        # By steps, not by time: two recordings of one program can run at very different speeds.
        scaling = [
            against_tenth(
                f"zoom to {count} of the steps",
                *(client.median_s(client.of_steps(count)) for client in (large, small)),
            )
            for count in STEP_COUNTS
        ]
        whole_s = (client.median_s([client.whole] * len(PLACES)) for client in (large, small))
        scaling.append(against_tenth("the whole run", *whole_s))
        largest = max(len(large.picture(window)) for window in [large.whole, *zooms])
        browser = list(in_browser(large))
    script = Path(__file__).with_name("xprof_trace_viewer.py")
    peer = json_from([sys.executable, str(script), str(folder), json.dumps(zooms)])

    yield against_peer(f"first picture of {truth.events:,} events", first_s, peer["first_s"], 10)
    for share, ours_s, peer_s in zip(ZOOM_SHARES, zooms_s, peer["zooms_s"], strict=True):
        yield against_peer(f"zoom to {share:.1%} of the run", ours_s, peer_s, 50)
    yield from scaling
    yield Line("largest answer, unpacked", f"{largest / 1000:.0f} kB", "", "< 1 MB", largest < 1e6)
    yield from browser


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.serve", description=__doc__)
    add = parser.add_argument
    add("--opscope", type=Path, default=Path("build/opscope"), help="the program to measure")
    add("--data", type=Path, default=Path("build/bench"), help="where inputs are made and kept")
    arguments = parser.parse_args()
    try:
        lines = list(measure_all(arguments.opscope.resolve(), arguments.data))
    except BenchmarkError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    print("| what | opscope | beside | target |\n| --- | --- | --- | --- |", *lines, sep="\n")
    return 0 if all(line.met for line in lines) else 1


if __name__ == "__main__":
    sys.exit(main())
