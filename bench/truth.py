"""What an input is known to hold, from the code that made it."""

from dataclasses import dataclass


@dataclass
class Truth:
    """Totals over all ranks: two ranks that take ten steps each make twenty."""

    events: int = 0
    steps: int = 0
    kernels: int = 0
    kernel_ns: int = 0
