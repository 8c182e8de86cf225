"""What opscope raises, and warns of."""

from __future__ import annotations


class Error(Exception):
    """Wrong usage, or nothing readable. The message is the command line's."""


class GateFailed(Error):
    """`fail_on` or `fail_over` failed, for which the command line exits with status 1."""


class ProfileWarning(UserWarning):
    """Something was skipped, repaired or assumed. Programs go by `id`."""

    def __init__(self, message: str, id: str = "", count: int = 1) -> None:
        super().__init__(message)
        self.message, self.id, self.count = message, id, count
