"""The sentence that says what a saved take holds, and why."""

from __future__ import annotations

from .take import Phase, Take

STALLED = "stopped making steps"
FULL = "reached the recording's size limit"

_OUT_OF_MEMORY_TYPES = ("MemoryError", "OutOfMemoryError", "ResourceExhaustedError")
_OUT_OF_MEMORY_WORDS = ("resource_exhausted", "out of memory", "can't allocate memory")


def is_out_of_memory(error: BaseException) -> bool:
    if any(kind.__name__ in _OUT_OF_MEMORY_TYPES for kind in type(error).__mro__):
        return True
    return any(words in str(error).lower() for words in _OUT_OF_MEMORY_WORDS)


def ending(error: BaseException) -> str:
    """Completes "the program ..."."""
    if isinstance(error, KeyboardInterrupt):
        return "was interrupted"
    if isinstance(error, SystemExit):
        return "ended"
    return "ran out of memory" if is_out_of_memory(error) else f"raised {type(error).__name__}"


def _counted(steps: int) -> str:
    return "1 step" if steps == 1 else f"{steps} steps"


def summarise(take: Take, step: str, steps_run: int, cut_short: str) -> str:
    """`cut_short` completes "the program ...", and is empty for a take that ran its course."""
    framework = take.profiler.framework
    if take.phase is Phase.STAND_BY:
        failed = cut_short not in ("ended", STALLED)
        cause = f"the program {cut_short} before any step" if failed else "no step was seen"
        return f"{cause}, so the profile holds {take.age_s:.1f} s from the start of {framework}."
    first = take.first_number
    numbers = f"steps {first} to {take.last_number}" if take.steps > 1 else f"step {first}"
    held = f"{numbers} of {step} ({framework})"
    left_out = take.last_number - first + 1 - take.steps
    if take.steps and left_out > 0:
        held += f", less {_counted(left_out)} in which recording paused"
    if take.phase is Phase.WINDOW and not cut_short:
        return f"recorded {held}."
    when = f"after {_counted(steps_run)}" if steps_run else "in its first step"
    if take.phase is Phase.WINDOW:
        held = held if take.steps else f"what there was of that step ({framework})"
        return f"the program {cut_short} {when}, so the profile holds only {held}."
    cause = f"the program {cut_short} {when}, before the steps to record, so " if cut_short else ""
    return (
        f"{cause}the profile holds the warm-up of {step} ({framework}), with its one-off costs "
        "such as tracing and compiling."
    )
