"""What lasts as long as a connection: its lease, and any daemon that it started."""

import contextlib
import io
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .errors import BadInput, InstrumentError, LightbenchError, LinkLost, NotFound, StorageError
from .link import Link
from .source import Images

_RENEWAL_INTERVAL = 1.0


def program(name: str) -> str:
    found = shutil.which(name)
    if found is None:
        raise NotFound(f"{name} is not on the PATH. Install Lightbench, or add its build/bin to the PATH.")
    return found


def run_twin(arguments: list[str], folder: str | None = None) -> str:
    """What `lightbench-twin` prints. Its refusal is raised."""
    outcome = subprocess.run([program("lightbench-twin"), *arguments], cwd=folder, capture_output=True, text=True)
    if outcome.returncode < 0:
        raise LinkLost(f"lightbench-twin was ended by signal {-outcome.returncode}. Check its machine's memory.")
    if outcome.returncode != 0:
        # The parser of its options ends a refusal with a line on --help.
        lines = [line for line in outcome.stderr.strip().splitlines() if not line.startswith("Run with --help")]
        raise BadInput(lines[-1] if lines else "lightbench-twin failed")
    return outcome.stdout


def put_out_light_left_in(data: Path) -> None:
    """For a folder with no daemon. Raises the alarm if light that an earlier one left does not go off."""
    if not any(data.glob("lights/*")):
        return
    outcome = subprocess.run([program("lightbench"), "--data", data, "status"], capture_output=True, text=True)
    if outcome.returncode != 0:
        raise LinkLost(outcome.stderr.strip())


def start_daemon(data: Path, bench: Path, owner: str) -> subprocess.Popen[bytes]:
    """It stops when its standard input closes, and so also when this process dies."""
    command = [program("lightbenchd"), "--attached", owner, "--data", str(data), "--bench", str(bench)]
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
    assert daemon.stdin is not None and daemon.stdout is not None
    # Closing is not enough, since a forked child may hold the pipe open.
    with contextlib.suppress(BrokenPipeError), daemon.stdin:
        daemon.stdin.write(b"\n")
    with daemon.stdout:
        stays_for_others = daemon.stdout.readline() == b"staying\n"
    if not stays_for_others:
        daemon.wait()
        return
    # No thread can start once the interpreter is exiting, and then none is needed.
    with contextlib.suppress(RuntimeError):
        threading.Thread(target=daemon.wait, name="lightbench daemon", daemon=True).start()


def _locked(path: Path, exclusive: bool, flags: int = 0) -> contextlib.ExitStack:
    import fcntl  # Windows, which has only the network, lacks it.

    held = contextlib.ExitStack()
    file = os.open(path, os.O_RDONLY | flags, 0o666)
    held.callback(os.close, file)
    # Closing is not enough, since a forked child may hold it open.
    held.callback(fcntl.flock, file, fcntl.LOCK_UN)
    fcntl.flock(file, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
    return held


def join_as_guest(data: Path) -> contextlib.ExitStack:
    """Until this is closed, a daemon that another client started stays."""
    return _locked(data, exclusive=False)


def turn_to_start(data: Path) -> contextlib.ExitStack:
    """Of clients that start together, the first starts the daemon and the rest join it."""
    data.mkdir(parents=True, exist_ok=True)
    return _locked(data / "lock", exclusive=True, flags=os.O_CREAT)


def last_stop(data: Path) -> int | None:
    """A daemon that is still connecting takes no calls, so `lightbench stop` writes a file. This is its time."""
    try:
        return (data / "stopped").stat().st_mtime_ns
    except FileNotFoundError:
        return None


def export_as_this_user(data: Path, run: int, destination: Path, format: str, sensor_images: bool) -> None:
    """For a daemon that is shared with a group, and so writes no file for its callers."""
    _run_job(
        data, "--export", str(run), "--to", str(destination), "--format", format, *["--sensor-images"] * sensor_images
    )


def sensor_images(data: Path, run: int, points: Sequence[int]) -> list[Images]:
    """They take the twin, which the daemon's program has. It only reads the folder."""
    output = io.BytesIO(_run_job(data, "--print-sensor-images", str(run), given=" ".join(map(str, points))))
    found: dict[int, Images] = {point: {} for point in points}
    while heading := output.readline().decode():
        *numbers, name = heading.rstrip("\n").split(" ", 3)
        point, rows, columns = map(int, numbers)
        found[point][name] = np.frombuffer(output.read(4 * rows * columns), np.float32).reshape(rows, columns)
    return [found[point] for point in points]


def _run_job(data: Path, *job: str, given: str = "") -> bytes:
    outcome = subprocess.run([program("lightbenchd"), "--data", data, *job], input=given.encode(), capture_output=True)
    if outcome.returncode != 0:
        raise StorageError(outcome.stderr.decode(errors="replace").strip())
    return outcome.stdout


class Session:
    def __init__(
        self, link: Link, daemon: subprocess.Popen[bytes] | None, guest: contextlib.ExitStack | None = None
    ) -> None:
        self._guest = guest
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
            if self._guest is not None:
                self._guest.close()

    def _may_have_control(self) -> bool:
        try:
            return bool(self._link.call("Bench.Renew", timeout=5).held)
        except LightbenchError:
            # The lease lapses by itself.
            return False
