"""Starts opscope serve, and asks it for pictures of the timeline."""

import json
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

from bench.measure import BenchmarkError, Cost

# A stage of 1,600 pixels, with the margins that the page adds.
PIXELS = 2400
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
        self.connection.request("GET", target)
        response = self.connection.getresponse()
        body = response.read()
        if response.status != 200:
            raise BenchmarkError(f"{target} gave {response.status}: {body!r}")
        return body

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

    def cost(self, windows: list[Window]) -> Cost:
        times = []
        for window in windows:
            start_s = time.perf_counter()
            self.picture(window)
            times.append(time.perf_counter() - start_s)
        return Cost(statistics.median(times))


@contextmanager
def serving(opscope: Path, folder: Path) -> Iterator[Client]:
    command = [str(opscope), "serve", str(folder), "--port", "0", "--no-token"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r":(\d+)/", server.stdout.readline() if server.stdout else "")
            if not address:
                raise BenchmarkError("opscope serve did not start.")
            yield Client(int(address[1]))
        finally:
            server.terminate()
