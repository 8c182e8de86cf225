"""Saves a running recording when its process ends, in whichever way Python can still see."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

# Python handles a signal on its main thread, which may be stuck in native code for good.
_MAIN_THREAD_PATIENCE_S = 5.0
# PyTorch can collect 10 MB in this time.
_TICK_S = 0.05
# How schedulers end a job.
_ENDINGS = (signal.SIGTERM, signal.SIGXCPU)
# Ignored by default, so one that comes late does no harm.
_WAKE = signal.SIGURG


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _native_handler(number: int) -> int | None:
    """Unlike signal.getsignal, this sees a handler that a C library has set."""
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)
    address: int | None = prototype(("PyOS_getsig", ctypes.pythonapi))(number)
    return address


def _die_of(number: int) -> None:
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)
    prototype(("PyOS_setsig", ctypes.pythonapi))(number, None)
    os.kill(os.getpid(), number)


@contextlib.contextmanager
def interrupt_deferred() -> Iterator[None]:
    """Ctrl-C takes effect when the block ends."""
    if not on_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if pressed:
            raise KeyboardInterrupt


class Guard:
    """`finish(why, error)` saves, and is False if it cannot just now. `tick` runs regularly."""

    def __init__(
        self, finish: Callable[[str, BaseException | None], bool], tick: Callable[[], None]
    ) -> None:
        self._finish, self._tick = finish, tick
        self._watches_exit = False
        self._hard_exits: tuple[Any, Any] | None = None  # Ours, and the one that it replaced.
        self._pipe: tuple[int, int] | None = None
        self._handlers: dict[int, int | None] = {}
        self._doom = (0, 0)  # A process, and the signal that it is to die of.

    def hold(self) -> None:
        # Registered late, so that it runs before the frameworks' own clean-up.
        if not self._watches_exit:
            self._watches_exit = True
            atexit.register(self._at_exit)
            self._watch_hard_exit()
        if self._pipe is not None:
            return
        self._pipe = os.pipe()
        os.set_blocking(self._pipe[1], False)
        if on_main_thread():
            for number in (*_ENDINGS, _WAKE):
                if _native_handler(number) is None:
                    signal.signal(number, self._on_signal)
                    self._handlers[number] = _native_handler(number)
            theirs = signal.set_wakeup_fd(self._pipe[1], warn_on_full_buffer=False)
            if theirs != -1:
                signal.set_wakeup_fd(theirs)
        threading.Thread(
            target=self._watch, args=self._pipe[:1], name="opscope", daemon=True
        ).start()

    def release(self) -> None:
        """Gives the signals back. Only the main thread can; until then the guard stays."""
        if self._pipe is None or not on_main_thread():
            return
        (_, writer), self._pipe = self._pipe, None
        for number in filter(self._owns, self._handlers):
            signal.signal(number, signal.SIG_DFL)
        theirs = signal.set_wakeup_fd(-1)
        if theirs not in (-1, writer):
            signal.set_wakeup_fd(theirs)
        os.close(writer)
        if self._doom[0] == os.getpid():
            _die_of(self._doom[1])

    def retire(self) -> None:
        """For a process that lives on, and may record many times."""
        atexit.unregister(self._at_exit)
        if self._hard_exits is not None and os._exit is self._hard_exits[0]:
            os._exit = self._hard_exits[1]
        self._watches_exit, self._hard_exits = False, None

    def tick_on_main_thread(self, wake: bool = False) -> None:
        """With `wake`, even if that thread sleeps or waits for another."""
        if self._owns(_WAKE):
            # Python runs a handler on its main thread, whichever thread the signal interrupts.
            thread = threading.main_thread() if wake else threading.current_thread()
            signal.pthread_kill(thread.ident or 0, _WAKE)

    def _owns(self, number: int) -> bool:
        ours = signal.getsignal(number) == self._on_signal
        return ours and _native_handler(number) == self._handlers[number]

    def _save_for(self, number: int) -> bool:
        return self._finish(f"was sent {signal.Signals(number).name}", None)

    def _on_signal(self, number: int, _: object) -> None:
        if number == _WAKE:
            self._tick()
            return
        # The program's own handler may call the one that it replaced, and then decides by itself.
        fatal = self._owns(number)
        finished = self._save_for(number)
        if fatal and not finished and self._pipe is not None:
            # This thread is amid the recorder; `release` or the watcher ends the process.
            self._doom = os.getpid(), number
            os.write(self._pipe[1], bytes([number]))
        elif fatal:
            _die_of(number)

    def _watch(self, reader: int) -> None:
        waiting = select.poll()
        waiting.register(reader, select.POLLIN)
        while True:
            if not waiting.poll(_TICK_S * 1000):
                self._tick()
                continue
            signals = os.read(reader, 256)
            if not signals:
                os.close(reader)
                return
            for number in _ENDINGS:
                if number in signals and self._owns(number):
                    time.sleep(_MAIN_THREAD_PATIENCE_S)
                    self._save_for(number)
                    _die_of(number)

    def _at_exit(self) -> None:
        self._finish("ended", getattr(sys, "last_value", None))

    def _watch_hard_exit(self) -> None:
        """multiprocessing's children end with os._exit, which skips atexit."""
        leave = os._exit

        @functools.wraps(leave)
        def save_and_leave(*args: Any, **kwargs: Any) -> NoReturn:
            try:
                self._finish("ended", sys.exc_info()[1])
            finally:
                leave(*args, **kwargs)

        self._hard_exits = save_and_leave, leave
        os._exit = save_and_leave
