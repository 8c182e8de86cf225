"""Says where the time and memory of a TensorFlow, JAX or PyTorch run go.

    profile = opscope.load("logs")
    print(profile.report())
    ops = profile.ops(by="type").to_pandas()

Each name is imported when it is first used, so that importing the package costs nothing.
"""

from __future__ import annotations

TYPE_CHECKING = False  # Importing typing would take longer than all the rest.
if TYPE_CHECKING:
    from . import timeline as timeline
    from ._keras import KerasCallback as KerasCallback
    from ._profile import Profile as Profile
    from ._profile import diff as diff
    from ._profile import load as load
    from ._record import Recording as Recording
    from ._record import record as record
    from ._result import Evidence as Evidence
    from ._result import Finding as Finding
    from ._result import Result as Result
    from ._serve import Server as Server
    from ._serve import serve as serve
    from ._table import Table as Table
    from .errors import Error as Error
    from .errors import GateFailed as GateFailed
    from .errors import ProfileWarning as ProfileWarning

    __version__: str

# KerasCallback is left out, because naming it imports Keras.
__all__ = [
    "Error",
    "Evidence",
    "Finding",
    "GateFailed",
    "Profile",
    "ProfileWarning",
    "Recording",
    "Result",
    "Server",
    "Table",
    "diff",
    "load",
    "record",
    "serve",
    "timeline",
]

_NAMES_BY_MODULE = {
    "._keras": ("KerasCallback",),
    "._profile": ("Profile", "diff", "load"),
    "._record": ("Recording", "record"),
    "._result": ("Evidence", "Finding", "Result"),
    "._serve": ("Server", "serve"),
    "._table": ("Table",),
    ".errors": ("Error", "GateFailed", "ProfileWarning"),
}


def _look_up(name: str) -> object:
    from importlib import import_module

    if name == "timeline":
        return import_module(".timeline", __name__)
    if name == "__version__":
        return import_module("._child", __name__).program_version()
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:  # A type checker would let any misspelt name pass.

    def __getattr__(name: str) -> object:
        globals()[name] = found = _look_up(name)
        return found

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]
