"""A case's measurements, and the Markdown table of them."""

from dataclasses import dataclass
from importlib.metadata import version

from bench.cases import Case
from bench.measure import Cost

COLUMNS = (
    *("input", "opscope", "time", "peak RSS"),
    *("peer", "peer's time", "peer's peak RSS", "speed-up", "memory share", "target"),
)


@dataclass(frozen=True)
class Result:
    case: Case
    input_bytes: int
    events: int
    cost: Cost
    peer_cost: Cost | None

    @property
    def missed(self) -> bool:
        target, peer = self.case.target, self.peer_cost
        if target is None or peer is None:
            return False
        return (
            self.cost.wall_s * target.speedup > peer.wall_s
            or self.cost.peak_bytes > peer.peak_bytes * target.memory_share
        )


def markdown_table(results: list[Result]) -> str:
    rows = [list(COLUMNS), ["---"] * len(COLUMNS), *map(_cells, results)]
    padded = [row + [""] * (len(COLUMNS) - len(row)) for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def _cells(result: Result) -> list[str]:
    case, cost, peer_cost = result.case, result.cost, result.peer_cost
    size = f"{result.events / 1e6:.1f} M events, {result.input_bytes / 1e6:.0f} MB"
    command = " ".join([case.subcommand, *case.options])
    cells = [f"{case.source.name} ({size})", f"`{command}`", *_cost_cells(cost)]
    if case.peer is None or peer_cost is None:
        return cells
    cells += [
        f"{case.peer.package} {version(case.peer.package)}, {case.peer.name}",
        *_cost_cells(peer_cost),
        f"{peer_cost.wall_s / cost.wall_s:.1f}x",
        f"{cost.peak_bytes / peer_cost.peak_bytes:.1%}",
    ]
    if case.target is not None:
        verdict = "**missed**" if result.missed else "met"
        cells.append(f"≥ {case.target.speedup:g}x, ≤ {case.target.memory_share:.0%}: {verdict}")
    return cells


def _cost_cells(cost: Cost) -> list[str]:
    return [f"{cost.wall_s:.2f} s", f"{cost.peak_bytes / 2**20:,.0f} MiB"]
