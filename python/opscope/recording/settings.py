"""What to record, and how the recorder reports back."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    folder: Path  # The run's own: <log folder>/plugins/profile/<run>.
    skip: int = 3
    num_steps: int | None = 5
    duration_s: float | None = None
    most_bytes: int = 256 << 20
    step_at: str = ""  # Only calls with this in their name end a step.
    details: bool = True  # Shapes and memory.
    run_metadata: bool = False
    exit_after: bool = False
    # The part before the first step ends may be all that is wanted, as in a `with` block.
    needs_warm_up: bool = False


class Listener:
    def started(self) -> None:
        """A profiler is running; its events are in memory only."""

    def stopped(self) -> None: ...

    def saved(self, path: Path, summary: str, found_steps: bool) -> None:
        """The file replaces any earlier one of this process."""

    def completed(self) -> None:
        """The steps that were asked for are on disk."""

    def remarked(self, message: str) -> None: ...
