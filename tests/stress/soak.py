"""Holds many clients on one server, on loopback, while its files appear, grow and vanish.

Exits with 1 if an answer is wrong, the server ends or complains, or its memory grows.
"""

import argparse
import http.client
import json
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlencode

from tests.stress.churn import KINETO, PRINTED, XSPACE, Churn

CLIENTS = 32
LASTING_RUNS = ["tensorflow-slow-input", "pytorch"]
# Caches and the allocator's arenas fill in the first quarter, so the second is the baseline.
MOST_GROWTH_SHARE = 0.10
SHORTEST_JUDGED_S = 60
GONE = {404: "no-such-run", 409: "run-changed", 422: "unreadable"}


@dataclass
class Outcome:
    errors: list[str] = field(default_factory=list)
    answers: Counter[str] = field(default_factory=Counter)
    latencies_s: list[float] = field(default_factory=list)
    resident_mib: list[float] = field(default_factory=list)
    descriptors: list[int] = field(default_factory=list)
    files: int = 0

    def quarters_mib(self) -> list[float]:
        size = len(self.resident_mib) // 4
        return [statistics.median(self.resident_mib[i * size :][:size]) for i in range(4)]


def lasting_questions(analyses: list[str]) -> list[str]:
    window = "start_us=0&end_us=200000&pixels=1600&levels=0-3"
    routes = [f"/api/v1/analyses/{name}?" for name in analyses]
    routes += [f"/api/v1/analyses/ops?steps={first}:&format=csv&" for first in range(12)]
    routes += [
        f"/api/v1/diff?before={LASTING_RUNS[0]}&after=",
        f"/api/v1/sql?{urlencode({'query': 'SELECT name, count(*) FROM events GROUP BY 1'})}&",
        "/internal/results/report?",
        "/internal/timeline/layout?",
        f"/internal/timeline/window?{window}&",
        f"/internal/timeline/window?{window}&find=relu&",
        "/internal/timeline/event?id=9&details&",
        "/internal/timeline/totals?start_us=0&end_us=200000&rows=0&",
        "/internal/timeline/search?find=conv&start_us=0&id=-1&",
    ]
    return [
        route + (run if route.endswith("=") else f"run={run}")
        for route in routes
        for run in LASTING_RUNS
    ]


class Soak:
    def __init__(self, opscope: Path, folder: Path, port: int) -> None:
        self.port = port
        self.churn = Churn(folder)
        self.outcome = Outcome()
        self.stop = threading.Event()
        self.lock = threading.Lock()
        self.first_answers: dict[str, tuple[int, bytes]] = {}
        self.ops = {}
        for model in (XSPACE, KINETO, PRINTED):
            printed = subprocess.check_output([opscope, "ops", model, "--format=json"])
            self.ops[model] = json.loads(printed)["tables"]["ops"]
        analyses = json.loads(self.get(self.connect(), "/api/v1/analyses")[1])["analyses"]
        self.questions = lasting_questions([analysis["name"] for analysis in analyses])

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def get(self, connection: http.client.HTTPConnection, target: str) -> tuple[int, bytes]:
        start_s = time.monotonic()
        connection.request("GET", target)
        response = connection.getresponse()
        body = response.read()
        self.outcome.latencies_s.append(time.monotonic() - start_s)
        return response.status, body

    def ask_of_lasting_run(self, connection, chance: random.Random) -> str:
        target = chance.choice(self.questions)
        status, body = self.get(connection, target)
        # Some of the filters match no step.
        assert status == 200 or (status == 400 and "steps=" in target), (target, status, body)
        assert self.first_answers.setdefault(target, (status, body)) == (status, body), target
        return "lasting"

    def ask_of_passing_run(self, connection, chance: random.Random) -> str:
        status, body = self.get(connection, "/api/v1/runs")
        assert status == 200, body
        runs = [row["run"] for row in json.loads(body)["tables"]["runs"]]
        assert set(LASTING_RUNS) <= {run.split("/")[0] for run in runs}, runs
        run = chance.choice([run for run in runs if run.startswith("passing")] or [""])
        if not run:
            return "listing"
        status, body = self.get(connection, f"/api/v1/analyses/ops?run={run}")
        answer = json.loads(body)
        if model := self.churn.models.get(run.split("/")[0]):
            assert status == 200, (run, body)
            assert answer["tables"]["ops"] == self.ops[model], run
            return "passing"
        assert status == 200 or answer["error"]["id"] == GONE.get(status), (run, body)
        return "going"

    def be_a_client(self, seed: int) -> None:
        chance, connection = random.Random(seed), self.connect()
        while not self.stop.is_set():
            kind = chance.choice([self.ask_of_lasting_run, self.ask_of_passing_run])(
                connection, chance
            )
            with self.lock:
                self.outcome.answers[kind] += 1
            if chance.random() < 0.05:
                connection.close()
        connection.close()

    def start(self, work, *arguments) -> threading.Thread:
        def guarded():
            try:
                work(*arguments)
            except Exception as error:
                self.outcome.errors.append(f"{type(error).__name__}: {error}"[:500])
                self.stop.set()

        thread = threading.Thread(target=guarded)
        thread.start()
        return thread

    def hold(self, server: subprocess.Popen, seconds: float) -> Outcome:
        threads = [self.start(self.be_a_client, seed) for seed in range(CLIENTS)]
        threads.append(self.start(self.churn.come_and_go, self.stop))
        threads.append(self.start(self.churn.shrink_while_mapped, self.stop))
        process = Path(f"/proc/{server.pid}")
        end_s = time.monotonic() + seconds
        try:
            while time.monotonic() < end_s and not self.stop.wait(0.2):
                pages = int((process / "statm").read_text().split()[1])
                self.outcome.resident_mib.append(pages * os.sysconf("SC_PAGESIZE") / 2**20)
                self.outcome.descriptors.append(len(list((process / "fd").iterdir())))
        finally:
            self.stop.set()
            for thread in threads:
                thread.join()
        self.outcome.files = self.churn.files
        return self.outcome


def soak(opscope: Path, seconds: float) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as complaints:
        folder = Path(scratch)
        for name, source in zip(LASTING_RUNS, (XSPACE, KINETO), strict=True):
            (folder / name).mkdir()
            os.utime(shutil.copy(source, folder / name), (0, 0))
        command = [opscope, "serve", folder, "--port=0", "--threads=4", "--no-token"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=complaints) as server:
            try:
                port = int(re.search(rb":(\d+)/", server.stdout.readline())[1])
                outcome = Soak(opscope, folder, port).hold(server, seconds)
                if server.poll() is not None:
                    outcome.errors.append(f"the server ended with status {server.returncode}")
            finally:
                server.kill()
        complaints.seek(0)
        if said := complaints.read():
            outcome.errors.append(f"the server said: {said}")
    if not outcome.errors and outcome.answers["passing"] == 0:
        outcome.errors.append("no client saw a file that had appeared")
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("opscope", type=Path)
    parser.add_argument("--seconds", type=float, default=300)
    arguments = parser.parse_args()
    outcome = soak(arguments.opscope, arguments.seconds)
    if outcome.errors:
        print(*outcome.errors, sep="\n", file=sys.stderr)
        return 1
    percentiles = statistics.quantiles(outcome.latencies_s, n=100)
    quarters = outcome.quarters_mib()
    growth = quarters[3] / quarters[1] - 1
    print(f"{CLIENTS} clients for {arguments.seconds:.0f} s; {outcome.files:,} files came and went")
    print(f"requests: {len(outcome.latencies_s):,}, with no error")
    print(
        f"runs that went between being listed and being asked about: {outcome.answers['going']:,}"
    )
    print(f"latency: median {percentiles[49]:.3f} s, 99th percentile {percentiles[98]:.3f} s")
    print(f"open descriptors: at most {max(outcome.descriptors)}")
    print("resident MiB, median of each quarter:", ", ".join(f"{mib:.1f}" for mib in quarters))
    print(f"growth from the second quarter to the last: {growth:+.1%}")
    if arguments.seconds >= SHORTEST_JUDGED_S and growth > MOST_GROWTH_SHARE:
        print(f"That is more than {MOST_GROWTH_SHARE:.0%}.", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
