"""Turns a request to end the process into an event, so that the light goes off first."""

import contextlib
import ctypes
import signal
import sys
import threading
from collections.abc import Iterator

_CTRL_C_EVENT = 0
#: Windows may call one at any time, so none is ever freed.
_console_handlers: list[object] = []


def _delay_console_events(stop: threading.Event, done: threading.Event) -> None:
    """Windows ends a process whose window is closed as soon as its handlers return, and Python's returns at once."""
    if sys.platform == "win32":

        def handle(event: int) -> bool:
            if event != _CTRL_C_EVENT and not done.is_set():
                stop.set()
                done.wait()
            return False

        _console_handlers.append(ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)(handle))
        ctypes.windll.kernel32.SetConsoleCtrlHandler(_console_handlers[-1], True)


@contextlib.contextmanager
def stopped_by_signals(stop: threading.Event) -> Iterator[None]:
    """Ctrl-C still raises KeyboardInterrupt, and a signal that has a handler keeps it."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    caught = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in caught:
        signal.signal(number, lambda *_: stop.set())
    done = threading.Event()
    _delay_console_events(stop, done)
    try:
        yield
    finally:
        done.set()
        for number in caught:
            signal.signal(number, signal.SIG_DFL)
