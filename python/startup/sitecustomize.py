"""Python runs this at start-up, because `opscope record` puts its folder on PYTHONPATH.

Any Python that the program starts comes through here, however old, so the syntax stays plain.
"""

# ruff: noqa: PTH100, PTH120, UP036

import os
import sys


def _start():
    # type: () -> None
    here = os.path.dirname(os.path.abspath(__file__))
    try:
        if sys.version_info >= (3, 7):
            __import__("_opscope_recording.launched").launched.start()
    except Exception as error:
        sys.stderr.write("opscope: cannot record this process: " + repr(error) + "\n")
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]


_start()

# Hands over to the sitecustomize that this one hides.
_this = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as _error:
    sys.modules["sitecustomize"] = _this
    if "sitecustomize" not in str(_error):
        raise
