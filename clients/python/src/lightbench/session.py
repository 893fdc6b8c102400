"""What lasts as long as a connection: its lease, and any daemon that it started."""

import contextlib
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

from .errors import InstrumentError, LightbenchError, LinkLost, NotFound
from .link import Link

_RENEWAL_INTERVAL = 1.0


def program(name: str) -> str:
    found = shutil.which(name)
    if found is None:
        raise NotFound(f"{name} is not on the PATH. Install Lightbench, or add its build/bin to the PATH.")
    return found


def start_daemon(data: Path, bench: Path) -> subprocess.Popen[bytes]:
    """It stops when its standard input closes, and so also when this process dies."""
    command = [program("lightbenchd"), "--attached", "--data", str(data), "--bench", str(bench)]
    with tempfile.TemporaryFile() as log:
        # In a session of its own, Ctrl-C reaches only the script.
        daemon = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, start_new_session=True
        )
        assert daemon.stdout is not None
        if daemon.stdout.readline() != b"ready\n":
            _stop(daemon)
            log.seek(0)
            raise InstrumentError(log.read().decode(errors="replace").strip())
    return daemon


def _stop(daemon: subprocess.Popen[bytes]) -> None:
    # A forked child may hold the pipe open.
    daemon.terminate()
    with daemon:
        pass


class Session:
    def __init__(self, link: Link, daemon: subprocess.Popen[bytes] | None) -> None:
        self._link = link
        self._daemon = daemon
        self._closed = threading.Event()
        self._started = threading.Lock()

    def keep_lease(self) -> None:
        """From now on, any light that this client turns on stays on while the process lives."""
        if self._closed.is_set():
            raise LinkLost("this connection is closed. Connect again.")
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._renew, name="lightbench lease", daemon=True).start()

    def _renew(self) -> None:
        while not self._closed.wait(_RENEWAL_INTERVAL):
            with contextlib.suppress(LightbenchError):
                self._link.call("Bench.Renew", timeout=2 * _RENEWAL_INTERVAL)

    def close(self) -> None:
        self._closed.set()
        try:
            if self._started.locked() and self._may_have_control():
                self._link.call("Bench.Release", timeout=30)
        finally:
            if self._daemon is not None:
                _stop(self._daemon)

    def _may_have_control(self) -> bool:
        try:
            return bool(self._link.call("Bench.Renew", timeout=5).held)
        except LightbenchError:
            # The lease lapses by itself.
            return False
