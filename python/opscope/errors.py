"""What opscope raises, and warns of."""

from __future__ import annotations

_SPELT_OUT = {
    code: f"\\x{code:02x}" for code in [*range(32), *range(127, 160)] if code != ord("\n")
}


def printable(text: str) -> str:
    """Names from a profile must not steer a terminal. Lines are kept."""
    return text.translate(_SPELT_OUT)


class Error(Exception):
    """Wrong usage, or nothing readable. The message is the command line's."""

    def __str__(self) -> str:
        return printable(super().__str__())


class GateFailed(Error):
    """`fail_on` or `fail_over` failed, for which the command line exits with status 1."""


class ProfileWarning(UserWarning):
    """Something was skipped, repaired or assumed. Programs go by `id`."""

    def __init__(self, message: str, id: str = "", count: int = 1) -> None:
        super().__init__(printable(message))
        self.message, self.id, self.count = message, id, count
