"""Standard input, as an operator's keyboard."""

import contextlib
import os
import sys

#: A program that keeps writing to a pipe could never be caught up with.
_MOST_LINES = 100_000


def discard_pending_input() -> None:
    """Drops what has been typed or sent, and not yet read."""
    # A notebook, for one, has no such file, and takes input only while it asks.
    with contextlib.suppress(AttributeError, OSError, ValueError):
        if sys.platform == "win32":
            import msvcrt

            while msvcrt.kbhit():
                msvcrt.getwch()
        elif os.isatty(sys.stdin.fileno()):
            import termios

            with contextlib.suppress(termios.error):
                termios.tcflush(sys.stdin, termios.TCIFLUSH)
        else:
            _drain(sys.stdin.fileno())


def _drain(descriptor: int) -> None:
    was_blocking = os.get_blocking(descriptor)
    os.set_blocking(descriptor, False)
    try:
        # Through sys.stdin, whose buffer may hold lines too. Newer Pythons raise an OSError once it is empty.
        for _ in range(_MOST_LINES):
            if not sys.stdin.readline():
                break
    finally:
        os.set_blocking(descriptor, was_blocking)
